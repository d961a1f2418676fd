//! Says cheaply whether any of some files has changed, or any of some processes has ended.
//!
//! `reset` forgets what has happened so far. From then on a change to one of its paths, or to a file in one, counts.
//! `follow` adds a process, whose end counts even while it is a zombie. `has_changed` is true in doubt.

pub use super::system::watch::ChangeWatch;

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_write_in_a_directory_counts_until_it_is_reset_and_a_read_does_not() {
        let directory = tempfile::tempdir().unwrap();
        let (paths, file) = ([directory.path().to_owned()], directory.path().join("7.json"));
        let mut watch = ChangeWatch::new().unwrap();
        for contents in ["created", "rewritten"] {
            watch.reset(&paths).unwrap();
            let _ = fs::read(&file);
            assert!(!watch.has_changed());
            fs::write(&file, contents).unwrap();
            assert!(watch.has_changed());
        }
    }

    #[test]
    fn the_end_of_a_process_counts() {
        let mut child = Command::new("sleep").arg("600").spawn().unwrap();
        let mut watch = ChangeWatch::new().unwrap();
        watch.follow(child.id()).unwrap();
        let while_alive = watch.has_changed();
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!((while_alive, watch.has_changed()), (false, true));
    }
}
