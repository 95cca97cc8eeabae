//! Which commit is in force, in what order it is applied, and how it is judged.

mod bad_commits;
mod custom_health;
mod forge;
mod gitlab;
mod going_back;
mod health;
mod jobs;
mod lasting;
mod merges;
mod probation;
mod rejected_head;
mod restarts;
mod rollback;
mod waiting;
mod waves;
