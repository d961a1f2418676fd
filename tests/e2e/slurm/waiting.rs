//! A job that waits for a node, and a worktree whose job may live on.

use super::cluster::{Cluster, NODES, node_of};
use super::open_issues;
use crate::support::{APP, assert_says, column};

#[test]
#[ignore = "needs Slurm"]
fn a_pending_job_is_withdrawn_at_a_pause_and_at_a_cancel_that_no_controller_hears() {
    let Some(mut cluster) = Cluster::start() else { return };
    cluster.set("slurm.args", ["--hold"]).unwrap();
    open_issues(&cluster, 1);
    let _daemon = cluster.start_daemon().unwrap();
    cluster.until_item(APP, 1, "activity_detail", "JobHeldUser");
    cluster.ok("pause");
    cluster.until_queue(&["octo/app#1 paused"]);
    cluster.until_nothing_is_left(&NODES);

    cluster.ok("unpause");
    cluster.until_item(APP, 1, "activity_detail", "JobHeldUser");
    cluster.kill_controller();
    cluster.run(&["cancel", "1", "--yes"]).unwrap();
    cluster.until_item(APP, 1, "state", "interrupted");
    cluster.start_controller();
    cluster.until_nothing_is_left(&NODES);
    assert_eq!(cluster.starts(), [0]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_pending_job_is_withdrawn_once_its_issue_is_unlabelled_or_deleted() {
    let Some(cluster) = Cluster::start() else { return };
    cluster.set("slurm.args", ["--hold"]).unwrap();
    open_issues(&cluster, 2);
    let _daemon = cluster.start_daemon().unwrap();
    (1..=2).for_each(|issue| cluster.until_item(APP, issue, "activity_detail", "JobHeldUser"));
    cluster.github.set_labels(APP, 1, &[]);
    cluster.github.delete_issue(APP, 2);
    cluster.until_item(APP, 2, "state", "abandoned");
    cluster.until_queue(&["octo/app#1 not_labelled"]);
    cluster.until_nothing_is_left(&NODES);
    assert_eq!((cluster.starts(), cluster.anomalies()), ([0, 0], vec![]));
}

#[test]
#[ignore = "needs Slurm"]
fn a_pause_or_a_hold_withdraws_a_pending_job_with_no_daemon() {
    let Some(cluster) = Cluster::start() else { return };
    cluster.set("slurm.args", ["--hold"]).unwrap();
    open_issues(&cluster, 1);
    // Each round also shows that the one before it has not backed the repository off.
    let submit = || {
        cluster.once();
        cluster.until_jobs(&["PENDING"]);
    };
    for brake in ["pause", "hold 1", "hold --repo octo/app"] {
        submit();
        cluster.ok(brake);
        cluster.until_jobs(&[]);
        cluster.ok(&format!("un{brake}"));
    }
    submit();
    cluster.ok("hold 1");
    cluster.ok("unhold 1");
    submit();
    let stops = column(&cluster.logged("launch.stopped").into(), "detail");
    assert!(stops.len() == 4 && stops.iter().all(|why| why.contains("before the worker started")), "{stops:?}");
    cluster.ok("offboard octo/app");
    cluster.until_jobs(&[]);
    cluster.onboard(APP).unwrap();
    submit();
}

#[test]
#[ignore = "needs Slurm"]
fn the_worktree_of_a_lost_session_is_cleaned_up_only_by_name() {
    let Some(cluster) = Cluster::with_node_timeout(20) else { return };
    open_issues(&cluster, 1);
    let _daemon = cluster.start_daemon().unwrap();
    node_of(&cluster.until_working(1)).kill();
    cluster.until_item(APP, 1, "state", "interrupted");
    cluster.ok("abandon 1");
    assert_says(cluster.ok("cleanup").stdout, &["may still be alive", "cleanup 1"]);
    assert!(cluster.worktree_of(APP, 1).exists());
    cluster.ok("cleanup 1");
    assert!(!cluster.worktree_of(APP, 1).exists());
}
