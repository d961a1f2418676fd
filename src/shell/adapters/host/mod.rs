//! Where a session's terminal lives, and the cluster on which its agent may run.

pub mod own_servers;
pub mod slurm;
mod socket;
pub mod tmux;
