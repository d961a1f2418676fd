//! The command line: it parses, calls one operation or report, prints, and picks the exit code.

mod answer;
mod args;
mod demo;
mod explain;
mod help;
mod manual;
mod output;
mod reload;
mod several;
mod watch;

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;

use self::args::{
    Act, Cli, Command, Explain, Global, Held, Helper, HelperCli, Look, Operate, Service, SetUp, Steer, Tidy,
    TimingFlags,
};
use self::output::complain;
use self::several::each;
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::Mode;
use crate::shell::adapters::agent;
use crate::shell::adapters::config::{self, Config};
use crate::shell::adapters::os::{console, wrap};
use crate::shell::adapters::store::{LogFilter, LogRow, Source};
use crate::shell::app::App;
use crate::shell::error::{Context, Error, Kind, Result};
use crate::shell::ops::relaunch::{self, Request, Timing};
use crate::shell::ops::target::Target;
use crate::shell::ops::{cancel, doctor, init, onboard, peek, prompt, requeue, service, steer, tell, tidy};
use crate::shell::report::text::Text;
use crate::shell::report::{
    Anomalies, CapacityReport, Health, Holds, Items, LogRecord, Morning, Repos, Show, Status, Why, broken_file,
};
use crate::shell::session::launch;
use crate::shell::worktree::discard::Removal;
use crate::shell::{daemon, web};

pub fn main() -> ExitCode {
    let outcome = if let Ok(HelperCli { helper: command, .. }) = HelperCli::try_parse() {
        helper(command)
    } else {
        match Cli::try_parse() {
            Ok(Cli { command, global }) => run(command, &global),
            Err(error) => return help::instead(error),
        }
    };
    outcome.inspect_err(complain).map_or_else(|error| error.kind.exit_code().into(), |()| ExitCode::SUCCESS)
}

impl Global {
    fn config_file(&self) -> Result<PathBuf> {
        self.config.clone().map_or_else(Config::default_file, Ok)
    }

    fn load(&self) -> Result<Config> {
        Config::load(&self.config_file()?)
    }

    /// While the file is broken, a running daemon's settings stand in for it.
    fn current(&self) -> Result<Config> {
        Config::current(&self.config_file()?)
    }

    fn current_with_warning(&self) -> Result<Arc<Config>> {
        let config = self.current()?;
        config.problem.iter().map(broken_file).for_each(console::warn);
        Ok(Arc::new(config))
    }

    fn app(&self) -> Result<App> {
        App::open(self.current_with_warning()?, Source::Cli)
    }

    fn look(&self) -> Result<App> {
        App::look(self.current_with_warning()?, Source::Cli)
    }

    /// For a command that itself says what is wrong with the file.
    fn look_quietly(&self) -> Result<App> {
        App::look(Arc::new(self.current()?), Source::Cli)
    }
}

fn run(command: Command, global: &Global) -> Result<()> {
    match command {
        Command::SetUp(command) => set_up(command, global),
        Command::Operate(command) => operate(command, global),
        Command::Look(command) => look(command, global),
        Command::Steer(command) => steer(command, global),
        Command::Act(command) => act(command, global),
        Command::Tidy(command) => tidy(command, global),
        Command::Explain(command) => explain(command, global),
    }
}

fn set_up(command: SetUp, global: &Global) -> Result<()> {
    let confirm = &|question: &str| global.confirm(question);
    match command {
        SetUp::Demo { keep } => demo::run(global, keep),
        SetUp::Init { api_base, worker } => {
            global.require_someone_to_ask("Onboard this clone?")?;
            init::init(&global.config_file()?, api_base.as_deref(), worker, confirm)?;
            checkup(global)
        }
        SetUp::Onboard { repo, hold } => global.done(onboard::onboard(&global.app()?, repo, hold, confirm)),
        SetUp::Offboard { repo } => global.done(onboard::offboard(&global.app()?, &repo)),
        SetUp::Repos => global.show(&Repos::gather(&global.look()?)?),
        SetUp::Doctor => checkup(global),
        SetUp::ExampleConfig => global.show_text("config", config::example()),
        SetUp::Service(Service::Install) => global.done(service::install(&global.load()?)),
        SetUp::Completions { shell } => global.show_text("script", &manual::completions(shell)),
        SetUp::Man { directory } => global.done(manual::write_man_pages(&directory)),
    }
}

fn operate(command: Operate, global: &Global) -> Result<()> {
    match command {
        Operate::Run { once, effect_level } => {
            let mut config = global.current()?;
            config.require_sound()?;
            config.set_effect_level(effect_level.unwrap_or(config.daemon.effect_level));
            daemon::run(Arc::new(config), once, narrate)?;
            if global.json { global.show(&Status::gather(&global.look()?)?) } else { Ok(()) }
        }
        Operate::Poll => global.done(steer::poll(&global.look()?)),
        Operate::Reload { length } => reload::run(global, &global.look_quietly()?, length.all),
        Operate::Serve => web::serve(global.current_with_warning()?, |link| {
            global.show_text("url", &if global.json { link.to_owned() } else { format!("{link}\n") })
        }),
        Operate::Health => {
            let health = Health::gather(&global.look()?)?;
            global.show(&health)?;
            unhealthy_if(!health.healthy, "the daemon is not healthy")
        }
    }
}

fn look(command: Look, global: &Global) -> Result<()> {
    match command {
        Look::Status { watch: true, length } => watch::status(global, global.look_quietly()?, length.all),
        Look::Status { watch: false, length } => {
            global.show_list(&Status::gather(&global.look_quietly()?)?, length.all)
        }
        Look::Report { since, length } => global.show_list(&Morning::gather(&global.look()?, since)?, length.all),
        Look::Capacity => {
            let report = CapacityReport::gather(&global.look_quietly()?)?;
            global.show(&report)?;
            unhealthy_if(report.capacity.total.is_none(), "sessions cannot be counted")
        }
        Look::Items { all, state, repo } => global.show(&Items::gather(&global.look()?, all, &state, repo.as_ref())?),
        Look::Show(item) => {
            let app = global.look()?;
            global.show(&Show::gather(&app, resolve(&app, &item.target)?)?)
        }
        Look::Holds => global.show(&global.look()?.store.read(Holds::of)?),
        Look::Anomalies { ack } => {
            let app = if ack.is_some() { global.app()? } else { global.look()? };
            if let Some(id) = ack {
                console::say(steer::acknowledge(&app, id)?);
            }
            global.show(&Anomalies::gather(&app)?)
        }
        Look::Log { item, since, lines, follow } => {
            let app = global.look()?;
            let item = item.map(|item| resolve(&app, &item)).transpose()?;
            watch::log(global, app, LogFilter { item, since: since.time, ..LogFilter::default() }, lines, follow)
        }
        Look::Prompt { name, number } => {
            let name = number.map_or(name.clone(), |number| format!("{name}#{number}"));
            let target =
                name.parse().map_err(|expected| Error::usage(format!("{name:?} names no issue: {expected}")))?;
            global.show_text("prompt", &prompt::prompt(&global.look()?, &target)?)
        }
    }
}

fn steer(command: Steer, global: &Global) -> Result<()> {
    match command {
        Steer::Pause => global.done(steer::pause(&global.app()?, true)),
        Steer::Unpause => global.done(steer::pause(&global.app()?, false)),
        Steer::Hold(held) => hold(global, held, true),
        Steer::Unhold(held) => hold(global, held, false),
        Steer::Keep(items) => each(global, &items.targets, |app, item| steer::keep(app, item, true)),
        Steer::Unkeep(items) => each(global, &items.targets, |app, item| steer::keep(app, item, false)),
    }
}

fn act(command: Act, global: &Global) -> Result<()> {
    let ask_a_person = &|question: &str| global.ask_a_person(question);
    let confirm = &|question: &str| global.confirm(question);
    match command {
        Act::Attach(item) => {
            let mut tmux = steer::attach(&global.look()?, &item.target)?;
            Err(Error::failed(format!("cannot run tmux: {}", tmux.exec())))
        }
        Act::Peek(item) => {
            let app = global.look()?;
            let screen = peek::peek(&app, resolve(&app, &item.target)?)?;
            let columns = wrap::columns(std::io::stdout());
            global.show_text("screen", &if global.json { screen } else { wrap::fit_screen(&screen, columns) })
        }
        Act::Tell { to, text, next } => answer::tell(global, &to, text_or_input(text)?, next),
        Act::Allow(to) => answer::allow(global, &to),
        Act::Deny { to, text } => answer::deny(global, &to, text.map(text_or_input).transpose()?),
        Act::Cancel(items) => each(global, &items.targets, |app, item| cancel::cancel(app, item, confirm)),
        Act::Resume { all: true, message, .. } => {
            global.done(relaunch::resume_all(&global.app()?, message, ask_a_person))
        }
        Act::Resume { items, message, timing, .. } => {
            let request = request(Mode::Resume, message, &timing);
            each(global, &items, |app, item| relaunch::relaunch(app, item, &request))
        }
        Act::Restart { items, timing } => {
            let request = request(Mode::Restart, None, &timing);
            each(global, &items.targets, |app, item| relaunch::relaunch(app, item, &request))
        }
        Act::Retry { all: true, .. } => several::retry_all(global),
        Act::Retry { items, .. } => each(global, &items, requeue::retry),
        Act::Reset { items, force } => {
            each(global, &items.targets, |app, item| requeue::reset(app, item, force, confirm))
        }
        Act::Abandon(items) => each(global, &items.targets, |app, item| cancel::abandon(app, item, ask_a_person)),
    }
}

fn tidy(command: Tidy, global: &Global) -> Result<()> {
    let confirm = &|question: &str| global.confirm(question);
    match command {
        Tidy::Cleanup { items, dry_run } => {
            let report = tidy::cleanup(&global.app()?, &items, if dry_run { Removal::DryRun } else { Removal::Real })?;
            global.show(&report)?;
            several::verdict(&report.endings)
        }
        Tidy::PurgeSimulated => global.done(tidy::purge_simulated(&global.app()?, confirm)),
    }
}

fn explain(command: Explain, global: &Global) -> Result<()> {
    match command {
        Explain::Why { item, length } => global.show_list(&Why::gather(&global.look()?, item.as_ref())?, length.all),
        Explain::WhatIf(suppositions) => explain::what_if(global, &global.look()?, &suppositions),
        Explain::Snapshot { pass } => explain::snapshot(&global.look()?, pass),
        Explain::Decide { file } => explain::decide(global, file.as_deref()),
        Explain::Replay { since, policy, length } => {
            explain::replay(global, &global.look()?, since.time, &policy, length.all)
        }
    }
}

fn helper(command: Helper) -> Result<()> {
    match command {
        Helper::Pane { launch_file } => launch::pane::run(&launch_file),
        Helper::Node { files } => launch::node::run(files),
        Helper::Hook { hook, files, socket, name } => {
            agent::run_hook(hook, &files, socket.zip(name).map(|(socket, name)| agent::Terminal { socket, name }))
        }
    }
}

fn resolve(app: &App, target: &Target) -> Result<ItemId> {
    let in_force = app.in_force()?;
    Ok(app.store.read(|tx| target.resolve(tx, &in_force))?.id)
}

fn text_or_input(text: String) -> Result<String> {
    if text != "-" {
        return Ok(text);
    }
    let mut bytes = Vec::new();
    std::io::stdin().take(2 * tell::LONGEST as u64).read_to_end(&mut bytes).context("cannot read standard input")?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn hold(global: &Global, held: Held, on: bool) -> Result<()> {
    match held.repo {
        Some(repo) => global.done(steer::hold_repo(&global.app()?, &repo, on)),
        None => each(global, &held.items, |app, item| steer::hold_item(app, resolve(app, item)?, on)),
    }
}

fn request(mode: Mode, message: Option<String>, flags: &TimingFlags) -> Request {
    let timing = match flags {
        TimingFlags { wait: true, .. } => Timing::Wait,
        TimingFlags { force: true, .. } => Timing::Force,
        TimingFlags { .. } => Timing::Now,
    };
    Request { mode, message, timing }
}

fn checkup(global: &Global) -> Result<()> {
    let checkup = doctor::doctor(&global.config_file()?);
    global.show(&checkup)?;
    unhealthy_if(checkup.has_failures(), "some checks failed; each says how to fix it")
}

fn unhealthy_if(unhealthy: bool, message: &str) -> Result<()> {
    if unhealthy { Err(Error::new(Kind::Unhealthy, message)) } else { Ok(()) }
}

/// The daemon's log on standard error is the stored log, as `log` prints it.
fn narrate(record: LogRow) -> String {
    Text::of(&LogRecord::from(record), true)
}
