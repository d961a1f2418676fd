//! Keeping a long-lived process small. Only glibc's allocator needs to be asked.

#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
mod glibc {
    use std::ffi::c_int;

    pub const M_ARENA_MAX: c_int = -8;

    // SAFETY: these are the signatures in <malloc.h>, and both take the allocator's lock.
    unsafe extern "C" {
        pub safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        pub safe fn malloc_trim(pad: usize) -> c_int;
    }
}

/// Otherwise each job's thread gets an arena of its own, which outlives it and is never wholly given back.
pub fn share_one_arena() {
    #[cfg(target_env = "gnu")]
    glibc::mallopt(glibc::M_ARENA_MAX, 1);
}

pub fn release_freed() {
    #[cfg(target_env = "gnu")]
    glibc::malloc_trim(0);
}
