//! The command line: it parses, calls one operation or report, prints, and picks the exit code.

mod args;
mod demo;
mod explain;
mod manual;
mod output;
mod watch;

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anstyle::AnsiColor;
use clap::Parser;

use self::args::{Cli, Command, Global, Held, Service, TimingFlags};
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::Mode;
use crate::shell::adapters::agent::claude::hook;
use crate::shell::adapters::config::{self, Config};
use crate::shell::adapters::os::console;
use crate::shell::adapters::store::{LogFilter, LogRow, Source};
use crate::shell::app::App;
use crate::shell::error::{Context, Error, Kind, Result};
use crate::shell::ops::relaunch::{self, Request, Timing};
use crate::shell::ops::target::Target;
use crate::shell::ops::{cancel, doctor, init, onboard, prompt, requeue, service, steer, tell, tidy};
use crate::shell::report::text::Text;
use crate::shell::report::{Anomalies, CapacityReport, Health, Holds, Items, LogRecord, Repos, Show, Status, Why};
use crate::shell::session::launch;
use crate::shell::{daemon, web};

pub fn main() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    let Err(Error { kind, message, hint, .. }) = run(command, &global) else { return ExitCode::SUCCESS };
    let label = match kind {
        Kind::Refused => "refused",
        Kind::Failed | Kind::Unusable | Kind::Usage | Kind::Unhealthy => "error",
    };
    console::labelled(label, AnsiColor::Red.on_default(), message);
    if let Some(hint) = hint {
        console::labelled("hint", AnsiColor::Cyan.on_default(), hint);
    }
    ExitCode::from(kind.exit_code())
}

impl Global {
    fn config_file(&self) -> Result<PathBuf> {
        self.config.clone().map_or_else(Config::default_file, Ok)
    }

    fn load(&self) -> Result<Config> {
        Config::load(&self.config_file()?)
    }

    fn app(&self) -> Result<App> {
        App::open(Arc::new(self.load()?), Source::Cli)
    }

    fn look(&self) -> Result<App> {
        App::look(Arc::new(self.load()?), Source::Cli)
    }
}

fn run(command: Command, global: &Global) -> Result<()> {
    let (app, confirm) = (|| global.app(), &|question: &str| global.confirm(question));
    let look = || global.look();
    match command {
        Command::Demo { keep } => demo::run(global, keep),
        Command::Init { api_base, worker } => {
            global.require_someone_to_ask("Onboard this clone?")?;
            init::init(&global.config_file()?, api_base.as_deref(), worker, confirm)?;
            checkup(global)
        }
        Command::Onboard { repo, hold } => global.done(onboard::onboard(&app()?, repo, hold, confirm)),
        Command::Offboard { repo } => global.done(onboard::offboard(&app()?, &repo)),
        Command::Repos => global.show(&Repos::gather(&look()?)?),
        Command::Doctor => checkup(global),
        Command::ExampleConfig => global.show_text("config", config::example()),
        Command::Service(Service::Install) => global.done(service::install(&global.load()?)),
        Command::Completions { shell } => global.show_text("script", &manual::completions(shell)),
        Command::Man { directory } => global.done(manual::write_man_pages(&directory)),

        Command::Run { once, effect_level } => {
            let mut config = global.load()?;
            config.daemon.effect_level = effect_level.unwrap_or(config.daemon.effect_level);
            daemon::run(Arc::new(config), once, narrate)?;
            if global.json { global.show(&Status::gather(&look()?)?) } else { Ok(()) }
        }
        Command::Poll => global.done(steer::poll(&look()?)),
        Command::Serve => web::serve(Arc::new(global.load()?), |link| {
            global.show_text("url", &if global.json { link.to_owned() } else { format!("{link}\n") })
        }),
        Command::Health => {
            let health = Health::gather(&look()?)?;
            global.show(&health)?;
            unhealthy_if(!health.healthy, "the daemon is not healthy")
        }

        Command::Status { watch: true, length } => watch::status(global, look()?, length.all),
        Command::Status { watch: false, length } => global.show_list(&Status::gather(&look()?)?, length.all),
        Command::Capacity => {
            let report = CapacityReport::gather(&look()?)?;
            global.show(&report)?;
            unhealthy_if(report.capacity.total.is_none(), "sessions cannot be counted")
        }
        Command::Items { all } => global.show(&Items::gather(&look()?, all)?),
        Command::Show(item) => {
            let app = look()?;
            global.show(&Show::gather(&app, resolve(&app, &item.target)?)?)
        }
        Command::Holds => global.show(&look()?.store.read(Holds::of)?),
        Command::Anomalies { ack } => {
            let app = if ack.is_some() { app()? } else { look()? };
            if let Some(id) = ack {
                console::say(steer::acknowledge(&app, id)?);
            }
            global.show(&Anomalies::gather(&app)?)
        }
        Command::Log { item, since, follow } => {
            let app = look()?;
            let item = item.map(|item| resolve(&app, &item)).transpose()?;
            watch::log(global, app, LogFilter { item, since: since.time, ..LogFilter::default() }, follow)
        }
        Command::Prompt { repo, issue } => global.show_text("prompt", &prompt::prompt(&look()?, &repo, issue)?),

        Command::Pause => global.done(steer::pause(&app()?, true)),
        Command::Unpause => global.done(steer::pause(&app()?, false)),
        Command::Hold(held) => global.done(hold(&app()?, held, true)),
        Command::Unhold(held) => global.done(hold(&app()?, held, false)),
        Command::Keep(item) => global.done(steer::keep(&app()?, &item.target, true)),
        Command::Unkeep(item) => global.done(steer::keep(&app()?, &item.target, false)),

        Command::Attach(item) => {
            let mut tmux = steer::attach(&look()?, &item.target)?;
            Err(Error::failed(format!("cannot run tmux: {}", tmux.exec())))
        }
        Command::Tell { item, text } => global.done(tell::tell(&app()?, &item.target, &text_or_input(text)?)),
        Command::Cancel(item) => global.done(cancel::cancel(&app()?, &item.target, confirm)),
        Command::Resume { item: None, message, .. } => global.done(relaunch::resume_all(&app()?, message, &|_| Ok(()))),
        Command::Resume { item: Some(item), message, timing, .. } => {
            global.done(relaunch::relaunch(&app()?, &item, &request(Mode::Resume, message, &timing)))
        }
        Command::Restart { item, timing } => {
            global.done(relaunch::relaunch(&app()?, &item.target, &request(Mode::Restart, None, &timing)))
        }
        Command::Retry(item) => global.done(requeue::retry(&app()?, &item.target)),
        Command::Reset { item, force } => global.done(requeue::reset(&app()?, &item.target, force, confirm)),
        Command::Abandon(item) => global.done(cancel::abandon(&app()?, &item.target)),

        Command::Cleanup { item } => global.show(&tidy::cleanup(&app()?, item.as_ref())?),
        Command::PurgeSimulated => global.done(tidy::purge_simulated(&app()?, confirm)),

        Command::Why { item, length } => global.show_list(&Why::gather(&look()?, item.as_ref())?, length.all),
        Command::WhatIf(suppositions) => explain::what_if(global, &look()?, &suppositions),
        Command::Snapshot { pass } => explain::snapshot(&look()?, pass),
        Command::Decide { file } => explain::decide(global, file.as_deref()),
        Command::Replay { since, policy, length } => explain::replay(global, &look()?, since.time, &policy, length.all),

        Command::Pane { launch_file } => launch::pane::run(&launch_file),
        Command::Hook { hook, files } => hook::run(hook, &files),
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

fn hold(app: &App, held: Held, on: bool) -> Result<String> {
    match (held.item, held.repo) {
        (Some(id), None) => steer::hold_item(app, id, on),
        (None, Some(repo)) => steer::hold_repo(app, &repo, on),
        _ => Err(Error::usage("give an item's id or --repo owner/name, and not both")),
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
