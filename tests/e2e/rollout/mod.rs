//! Which commit is in force, in what order it is applied, and how it is judged.

mod bad_commits;
mod forge;
mod gitlab;
mod going_back;
mod health;
mod jobs;
mod merges;
mod rejected_head;
mod rollback;
mod waiting;
mod waves;
