//! `croft config show`.

use std::process::ExitCode;

use super::context::{Common, Failure, Format, print_exactly, print_json};
use super::installed;
use crate::model::setup::Setup;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the settings in force, where each came from, and the scope
    #[command(
        after_help = "Examples:\n  croft config show --installed -n shop\n  croft config show --config flux-values.yaml --native > values.yaml"
    )]
    Show {
        /// Print a values file that says the same in croft's own keys
        #[arg(long, conflicts_with = "output")]
        native: bool,
        /// Start from the settings of the instance that the chart installed in the namespace
        #[arg(long)]
        installed: bool,
        #[arg(short, long, value_enum, default_value_t)]
        output: Format,
    },
}

pub async fn execute(
    common: &Common,
    Command::Show { native, installed, output }: Command,
) -> Result<ExitCode, Failure> {
    let loaded = match installed {
        true => installed::values(common).await?.load(&common.inputs()).map_err(installed::unusable)?,
        false => croft_config::load(&common.inputs()).map_err(Failure::usage)?,
    };
    let setup = Setup::of(loaded.clone(), &common.target().release_namespace()).map_err(Failure::usage)?;
    match output {
        _ if native => print_exactly(loaded.native_yaml())?,
        Format::Text => print_exactly(loaded.show_text(&setup.scope))?,
        Format::Json => print_json(&loaded.show_json(&setup.scope))?,
    }
    Ok(ExitCode::SUCCESS)
}
