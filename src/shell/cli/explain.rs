//! Turns the arguments of `what-if`, `snapshot`, `decide` and `replay` into calls of the core.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use jiff::Timestamp;

use super::args::{Global, OtherPolicy, Suppositions};
use super::output::print_json;
use crate::core::policy::Policy;
use crate::core::snapshot::Snapshot;
use crate::core::what_if::Supposition;
use crate::shell::adapters::config::{Config, Overrides};
use crate::shell::adapters::store::RecordedPass;
use crate::shell::app::App;
use crate::shell::error::{Error, Result};
use crate::shell::report::{Decided, Replay, WhatIf};
use crate::shell::session::observe;

impl OtherPolicy {
    /// What turns the policy that was in force into the one asked for.
    fn load(&self) -> Result<impl Fn(&Policy) -> Result<Policy>> {
        let with = self.with.as_deref().map(Config::load).transpose()?.map(|config| config.policy);
        let overrides = Overrides::parse(&self.set)?;
        Ok(move |base: &Policy| overrides.apply(with.as_ref().unwrap_or(base)))
    }
}

pub fn what_if(global: &Global, app: &App, asked: &Suppositions) -> Result<()> {
    let policy = asked.policy.load()?;
    let report = observe::now(app, |tx, in_force, seen| {
        let switches = [(asked.pause, Supposition::Pause), (asked.unpause, Supposition::Unpause)];
        let mut suppositions: Vec<_> =
            switches.into_iter().filter_map(|(asked, switch)| asked.then_some(switch)).collect();
        for (items, repos, held) in [(&asked.hold, &asked.hold_repo, true), (&asked.unhold, &asked.unhold_repo, false)]
        {
            for item in items {
                suppositions.push(Supposition::Hold(item.resolve(tx, &in_force)?.id, held));
            }
            for repo in repos {
                suppositions.push(Supposition::HoldRepo(tx.repo(repo)?.name, held));
            }
        }
        for item in &asked.finish {
            let item = item.resolve(tx, &in_force)?;
            suppositions.push(Supposition::Finish(item.id, item.name()));
        }
        Ok(WhatIf::of(&seen.snapshot, policy(&seen.snapshot.policy)?, &suppositions))
    })?;
    global.show_list(&report, asked.length.all)
}

pub fn snapshot(app: &App, pass: Option<i64>) -> Result<()> {
    let snapshot = match pass {
        Some(id) => app.store.read(|tx| tx.pass(id))?.snapshot,
        None => observe::now(app, |_, _, seen| Ok(seen.snapshot))?,
    };
    print_json(&snapshot.versioned()).map(drop)
}

pub fn decide(global: &Global, file: Option<&Path>) -> Result<()> {
    let file = file.filter(|&file| file != Path::new("-"));
    let unreadable = |error: io::Error| {
        Error::usage(format!("cannot read {}: {error}", file.unwrap_or(Path::new("standard input")).display()))
            .with_hint("give it what `robot-army snapshot` prints")
    };
    let too_large = || Error::usage("the snapshot is larger than the limit of 256 MiB");
    let size = file.and_then(|file| file.metadata().ok()).map_or(0, |file| file.len());
    let input: Box<dyn Read> = match file {
        Some(_) if size > RecordedPass::LIMIT => return Err(too_large()),
        Some(file) => Box::new(File::open(file).map_err(unreadable)?),
        None if io::stdin().is_terminal() => {
            return Err(
                Error::usage("no snapshot was given").with_hint("try `robot-army snapshot | robot-army decide`")
            );
        }
        None => Box::new(io::stdin()),
    };
    let (mut input, mut json) = (input.take(RecordedPass::LIMIT), String::new());
    // Growing by doubling would take twice the memory.
    json.try_reserve_exact(size as usize).map_err(|error| unreadable(error.into()))?;
    let read = input.read_to_string(&mut json);
    if input.limit() == 0 && input.into_inner().read(&mut [0]).map_err(unreadable)? > 0 {
        return Err(too_large());
    }
    read.map_err(unreadable)?;
    global.show(&Decided::of(&Snapshot::from_json(&json).map_err(Error::usage)?))
}

pub fn replay(global: &Global, app: &App, since: Option<Timestamp>, policy: &OtherPolicy, whole: bool) -> Result<()> {
    let replay = Replay::gather(app, since.unwrap_or(Timestamp::MIN), policy.load()?)?;
    global.show_list(&replay, whole)?;
    if replay.differing > 0 && policy.with.is_none() && policy.set.is_empty() {
        return Err(Error::failed("this robot-army does not decide as the one that recorded those passes did")
            .with_hint("`robot-army snapshot --pass N` prints the input of one"));
    }
    Ok(())
}
