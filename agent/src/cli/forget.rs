//! `croft forget`: the end of an instance, which leaves its objects running.

use std::process::ExitCode;

use super::context::{Common, Failure, print, tell};
use super::controls::ANSWER_WITHIN;
use crate::api::{Cluster, chart_values};
use crate::apply::{delete_state, release_all};
use crate::cli::text::style::{BAD, FAINT, WARN, counted, harmless, paint};
use crate::model::state::State;
use crate::serve::controls::{AgentPresence, Caller};

pub async fn execute(common: &Common) -> Result<ExitCode, Failure> {
    let (cluster, installed) = common.installed().await?;
    let (namespace, name) = (&installed.instance.namespace, &installed.instance.name);
    if has_an_agent(&cluster, &installed.state).await? {
        return Err(Failure::failed(format_args!(
            "the agent of {namespace}/{name} is running, and would take its objects back. \
             Stop it first, with `helm uninstall` if the chart installed it"
        )));
    }
    let (stored, state) = cluster.read_whole_state().await.map_err(Failure::failed)?;
    let (mut released, mut problems) = (0, 0);
    for outcome in release_all(&cluster, state.collections.union(&state.retired)).await {
        let (count, word, text) = match outcome {
            Ok(key) => (&mut released, paint(WARN, "released"), key.to_string()),
            Err(problem) => (&mut problems, paint(BAD, " problem"), problem.to_string()),
        };
        *count += 1;
        print(format_args!("{word} {}", harmless(&text)));
    }
    // Only the state knows which kinds may still have members.
    if problems > 0 {
        let problems = counted(problems, "problem");
        return Err(Failure::failed(format_args!("the state stays, because of {problems}. Run `croft forget` again")));
    }
    if !delete_state(&cluster, &stored.version).await.map_err(Failure::failed)? {
        return Err(Failure::failed(
            "another croft has written the state meanwhile. Stop it, and run `croft forget` again",
        ));
    }
    print(format_args!("Forgot {namespace}/{name}: released {}, and removed its state", counted(released, "object")));
    if chart_values(&cluster.api, namespace).await.is_ok_and(|all| all.iter().any(|(found, _)| found == name)) {
        print(
            "Its chart is still installed, and an agent that starts takes the objects back. `helm uninstall` removes it",
        );
    }
    Ok(ExitCode::SUCCESS)
}

/// One without a Lease shows itself only by answering.
async fn has_an_agent(cluster: &Cluster, state: &State) -> Result<bool, Failure> {
    let caller = Caller::of(cluster.clone()).await.map_err(Failure::failed)?;
    match caller.agent(state).await {
        AgentPresence::Running => Ok(true),
        AgentPresence::Absent => Ok(false),
        AgentPresence::Possible => {
            tell(format_args!("{} for an answer, in case an agent runs without a Lease\n", paint(FAINT, "waiting:")));
            let number = caller.refresh("`croft forget` asks whether an agent runs").await.map_err(Failure::failed)?;
            Ok(caller.answer(ANSWER_WITHIN, |state| state.status.controls.told >= number).await.is_some())
        }
    }
}
