//! Giving memory back to the system.

/// glibc keeps what each thread has freed in an arena of that thread's own, long after the thread has ended.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
pub fn release_freed() {
    // SAFETY: this is the signature in <malloc.h>, and any thread may call it at any time.
    unsafe extern "C" {
        safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
    }
    malloc_trim(0);
}

/// Other allocators do it unasked.
#[cfg(not(target_env = "gnu"))]
pub fn release_freed() {}
