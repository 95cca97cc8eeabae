//! What keeps one pod from being ready, in words.
//!
//! A container's own termination message is never quoted: it is program output and may hold a secret.

use serde_json::Value;

use super::fields::Fields;

pub(super) fn of_pod(pod: &Value) -> Option<String> {
    if let Some(unscheduled) = pod.condition_if("PodScheduled", "False") {
        return Some(format!("the pod cannot be scheduled: {}", unscheduled.account("no node fits")));
    }
    // Eviction and `activeDeadlineSeconds` are told on the pod, and explain its containers' exit codes.
    if pod.text("/status/phase") == "Failed" && !pod.text("/status/reason").is_empty() {
        return Some(format!("the pod was stopped: {}", pod["status"].account("")));
    }
    of_containers(pod)
}

pub(super) fn of_containers(pod: &Value) -> Option<String> {
    containers(pod).find_map(of_container)
}

/// The weakest of causes, since every pod passes through it.
pub(super) fn unready_container(pod: &Value) -> Option<String> {
    let unready = |status: &&Value| status.pointer("/state/running").is_some() && status["ready"] == false;
    let status = pod.items("/status/containerStatuses").iter().find(unready)?;
    Some(format!("container {} runs but has not passed its readiness probe", status.text("/name")))
}

pub(super) fn is_crash_looping(pod: &Value) -> bool {
    containers(pod).any(|status| status.text("/state/waiting/reason") == "CrashLoopBackOff")
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    pod.items("/status/initContainerStatuses").iter().chain(pod.items("/status/containerStatuses"))
}

fn of_container(status: &Value) -> Option<String> {
    if status["ready"] == true {
        return None;
    }
    let name = status.text("/name");
    let waiting = &status["state"]["waiting"];
    match waiting.text("/reason") {
        "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" | "RegistryUnavailable" => {
            Some(format!("the image {} cannot be pulled: {}", status.text("/image"), waiting.account("")))
        }
        reason @ ("" | "CrashLoopBackOff" | "ContainerCreating" | "PodInitializing") => {
            let ended = status.pointer("/state/terminated").or_else(|| status.pointer("/lastState/terminated"));
            match ended {
                Some(ended) if ended.count("/exitCode") != 0 => Some(format!("container {name} {}", ending(ended))),
                Some(_) if reason == "CrashLoopBackOff" => {
                    Some(format!("container {name} keeps ending, with exit code 0"))
                }
                None if reason == "CrashLoopBackOff" => Some(format!("container {name} keeps crashing")),
                _ => None,
            }
        }
        _ => Some(format!("container {name} cannot start: {}", waiting.account(""))),
    }
}

fn ending(ended: &Value) -> String {
    let code = ended.count("/exitCode");
    match ended.text("/reason") {
        "OOMKilled" => format!("ran out of memory (OOMKilled, exit code {code})"),
        // The program never ran, so this message is the runtime's.
        "StartError" | "ContainerCannotRun" => format!("cannot start (exit code {code}): {}", ended.account("")),
        _ => format!("crashes with exit code {code}"),
    }
}
