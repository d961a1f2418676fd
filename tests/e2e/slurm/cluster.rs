//! A real Slurm on loopback: a controller on the head, and two nodes with room for one job each.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use robot_army::sandbox::{Background, Order, Ran, Worker};

use crate::isolation::{Machine, is_isolated};
use crate::support::{APP, World};

pub const NODES: [&str; 2] = ["n1", "n2"];

/// A world in which `APP`'s sessions run on the cluster.
pub struct Cluster {
    controller: Option<Background>,
    _munge: Background,
    world: World,
}

impl Deref for Cluster {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

/// Outside the home, which a test may hide from the nodes.
fn folder() -> PathBuf {
    env::temp_dir().join("slurm")
}

fn settings(node_timeout: u32) -> String {
    let folder = folder().display().to_string();
    format!(
        "ClusterName=robots\nSlurmctldHost=head(127.0.0.1)\nAuthInfo=socket={folder}/munge\n\
         StateSaveLocation={folder}/saved\nSlurmctldPidFile={folder}/head.pid\n\
         SlurmdSpoolDir={folder}/%n\nSlurmdPidFile={folder}/%n.pid\nMailProg=/bin/true\n\
         ProctrackType=proctrack/linuxproc\nSelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\n\
         SchedulerParameters=sched_interval=1\nSlurmdParameters=config_overrides\nSlurmdTimeout={node_timeout}\n\
         NodeName=n[1-2] NodeAddr=127.0.0.1,127.0.0.1 Port=7001-7002 CPUs=1\n\
         PartitionName=build Nodes=ALL Default=YES\n"
    )
}

/// A power cut spares it, since it lacks the sandbox's mark.
fn service(world: &World, program: &str) -> Command {
    let mut command = world.tool(program);
    command.env_remove("TMPDIR");
    command
}

pub fn node_of(worker: &Worker) -> Machine<'_> {
    Machine(&worker.env["SLURMD_NODENAME"])
}

/// It returns before the worker has obeyed.
pub fn order(worker: &Worker, order: &Order) {
    worker.leave_order(order).unwrap();
    node_of(worker).run(format!("kill -USR1 {}", worker.pid()));
}

impl Cluster {
    /// None outside the test's namespaces, once it has passed inside them.
    pub fn start() -> Option<Self> {
        Self::with_node_timeout(300)
    }

    /// A node that is silent for so many seconds is given up.
    pub fn with_node_timeout(seconds: u32) -> Option<Self> {
        assert!(rustix::process::getuid().is_root(), "Slurm's daemons need root");
        let world = is_isolated(&NODES).then(|| World::with(&[APP]))?;
        let (folder, file) = (folder(), folder().join("slurm.conf"));
        fs::create_dir(&folder).unwrap();
        fs::write(&file, settings(seconds)).unwrap();
        world.set_variable("SLURM_CONF", &file);
        world.sh(r#"umask 077; head -c 64 /dev/urandom >"$1/key""#, &[&folder]);
        let mut munged = service(&world, "munged");
        munged.args(["--foreground", "--force", "--key-file=key", "--pid-file=munge.pid", "--seed-file=seed"]);
        let munge = world.spawn(munged.arg("--socket").arg(folder.join("munge")).current_dir(&folder)).unwrap();
        world.until("munge", || folder.join("munge").exists());
        let mut cluster = Self { controller: None, _munge: munge, world };
        cluster.start_controller();
        // A node has its own temporary directory, and so its own sockets. It must do without the database.
        cluster.hide(&cluster.root().join("tmp"));
        cluster.hide(&cluster.state_dir().join("state.db"));
        for node in NODES {
            Machine(node).run(format!("SLURM_CONF={} slurmd -D -N {node} >{node}.log 2>&1 &", file.display()));
        }
        cluster.eventually("both nodes", || cluster.slurm("sinfo -hN -o%T").stdout == "idle\nidle\n");
        cluster.set("worker.place", "slurm").unwrap();
        cluster.set("daemon.poll_seconds", 1).unwrap();
        cluster.set("dispatch.default_repo_max_sessions", 9).unwrap();
        Some(cluster)
    }

    pub fn start_controller(&mut self) {
        self.controller = Some(self.spawn(service(self, "slurmctld").arg("-D")).unwrap());
        self.eventually("the controller", || self.slurm("squeue").code == 0);
    }

    /// Not before it has saved its jobs, since it would end any other on its return.
    pub fn kill_controller(&mut self) {
        let names = self.slurm("squeue -h -o%j").stdout;
        self.eventually("the jobs to be saved", || {
            let saved = fs::read(folder().join("saved/job_state")).unwrap_or_default();
            names.lines().all(|name| String::from_utf8_lossy(&saved).contains(name))
        });
        self.controller = None;
    }

    /// From now on, the nodes see an empty file or directory there.
    pub fn hide(&self, path: &Path) {
        let empty = if path.is_dir() { "-t tmpfs tmpfs" } else { "--bind /dev/null" };
        NODES.iter().for_each(|node| _ = Machine(node).run(format!("mount {empty} '{}'", path.display())));
    }

    /// Runs one of Slurm's commands, split at spaces.
    pub fn slurm(&self, line: &str) -> Ran {
        let (program, args) = line.split_once(' ').unwrap_or((line, ""));
        Ran::of(self.tool(program).args(args.split_whitespace())).unwrap()
    }

    /// The states of the jobs that have not ended, in alphabetical order.
    #[track_caller]
    pub fn until_jobs(&self, states: &[&str]) {
        self.eventually(&format!("the jobs to be {states:?}"), || {
            let listed = self.slurm("squeue -h -o%T").success().unwrap().stdout;
            let mut listed: Vec<_> = listed.lines().collect();
            listed.sort_unstable();
            listed == states
        });
    }

    /// Waits until an issue's session is at work on the node that its item names, and gives its worker.
    #[track_caller]
    pub fn until_working(&self, issue: u32) -> Worker {
        self.until_item(APP, issue, "activity", "working");
        let worker = self.workers_of(APP, issue).pop().expect("no worker has started in the worktree");
        self.until_item(APP, issue, "node", node_of(&worker).0);
        worker
    }

    /// Waits until no job is left, no slot is taken, and neither a worker nor robot-army runs on these nodes.
    #[track_caller]
    pub fn until_nothing_is_left(&self, nodes: &[&str]) {
        self.until_jobs(&[]);
        self.eventually("every slot to be free", || self.counted() == [0, 0, 0]);
        self.eventually("the nodes to be empty", || {
            let names: String = nodes.iter().map(|node| Machine(node).run("cat /proc/[0-9]*/comm || :")).collect();
            !names.contains("stand-in") && !names.contains("robot-army")
        });
    }

    /// How many workers have ever started for each of the first issues.
    pub fn starts<const ISSUES: usize>(&self) -> [usize; ISSUES] {
        let starts = std::array::from_fn(|index| self.workers_of(APP, index as u32 + 1).len());
        assert_eq!(starts.iter().sum::<usize>(), self.workers().len(), "a worker has started somewhere else");
        starts
    }
}
