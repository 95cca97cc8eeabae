//! `croft pause`, `resume` and `approve`.

use std::process::ExitCode;

use jiff::{SignedDuration, Timestamp};

use super::context::{Common, Failure, print};
use crate::cli::text::style::{counted, harmless};
use crate::model::state::{Approval, InstancePause};
use crate::model::text::one_line;

#[derive(clap::Args)]
pub struct PauseArgs {
    /// Why; `croft status` shows it
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: String,
    /// When the pause ends by itself, such as 30m or 2h
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    length: Option<SignedDuration>,
}

#[derive(clap::Args)]
pub struct ApproveArgs {
    /// Approve only the hold with this id, and fail if it has ended
    #[arg(long, value_name = "ID")]
    hold: Option<String>,
}

pub(super) fn duration(text: &str) -> Result<SignedDuration, String> {
    let length = croft_syntax::duration::parse(text).and_then(|length| SignedDuration::try_from(length).ok());
    length.filter(|length| length.is_positive()).ok_or_else(|| "write a duration such as 30s, 15m or 1h30m".into())
}

pub async fn pause(common: &Common, args: PauseArgs) -> Result<ExitCode, Failure> {
    let (cluster, installed) = common.installed().await?;
    let (by, now) = (cluster.rights.user().await.map_err(Failure::failed)?, Timestamp::now());
    let until = args.length.map(|length| now.checked_add(length)).transpose().map_err(Failure::usage)?;
    let pause = InstancePause { by, reason: one_line(&args.reason, 500), since: Some(now), until };
    installed.set_control(&cluster.api, InstancePause::KEY, Some(&pause)).await.map_err(Failure::failed)?;
    print(format_args!("{} is {}", installed.instance.name, pause.message()));
    Ok(ExitCode::SUCCESS)
}

pub async fn resume(common: &Common) -> Result<ExitCode, Failure> {
    let (cluster, installed) = common.installed().await?;
    if installed.controls.pause.is_some() {
        installed.set_control(&cluster.api, InstancePause::KEY, None::<&()>).await.map_err(Failure::failed)?;
    }
    let was_paused = installed.controls.pause_at(Timestamp::now()).is_some();
    print(format_args!("{} {}", installed.instance.name, if was_paused { "is resumed" } else { "was not paused" }));
    Ok(ExitCode::SUCCESS)
}

pub async fn approve(common: &Common, args: &ApproveArgs) -> Result<ExitCode, Failure> {
    let (cluster, installed) = common.installed().await?;
    let stored = &installed.state.deletions.holds;
    let holds: Vec<_> = stored.iter().filter(|hold| args.hold.as_ref().is_none_or(|id| *id == hold.id)).collect();
    if holds.is_empty() {
        let why = if args.hold.is_some() { "no hold has that id" } else { "no deletion is held" };
        return Err(Failure::failed(format_args!("nothing to approve: {why}. See `croft status`")));
    }
    // An earlier approval that the agent has not acted on yet stays.
    let is_approved =
        |id: &&String| holds.iter().any(|hold| hold.id == **id) || installed.controls.approved().contains(id);
    let ids = stored.iter().map(|hold| &hold.id).filter(is_approved).cloned().collect();
    let approval =
        Approval { by: cluster.rights.user().await.map_err(Failure::failed)?, at: Some(Timestamp::now()), holds: ids };
    installed.set_control(&cluster.api, Approval::KEY, Some(&approval)).await.map_err(Failure::failed)?;
    for hold in holds {
        print(format_args!("approved hold {}, of {}:", hold.id, counted(hold.objects.len(), "object")));
        hold.names.iter().for_each(|name| print(format_args!("  {}", harmless(name))));
        if hold.objects.len() > hold.names.len() {
            print(format_args!("  and {} more", hold.objects.len() - hold.names.len()));
        }
    }
    Ok(ExitCode::SUCCESS)
}
