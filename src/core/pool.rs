//! One copy of each value that many items repeat. A long queue then takes less memory, and `decide` waits less for it.

use std::collections::BTreeSet;
use std::sync::Arc;

pub struct Pool<T: ?Sized>(BTreeSet<Arc<T>>);

impl<T: Ord + ?Sized> Pool<T> {
    pub fn new() -> Self {
        Self(BTreeSet::new())
    }

    /// The first value met that equals this one.
    pub fn share(&mut self, value: Arc<T>) -> Arc<T> {
        self.0.get(&value).cloned().unwrap_or_else(|| {
            self.0.insert(value.clone());
            value
        })
    }
}
