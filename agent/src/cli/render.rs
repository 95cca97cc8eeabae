//! `croft render`: the objects that a folder stands for.

use std::path::PathBuf;
use std::process::ExitCode;

use croft_manifests::Object;
use croft_syntax::yaml;
use serde_json::json;

use super::context::{Common, Failure, print_exactly, tell};
use super::folder::{Folder, Loading};
use crate::cli::text::finding::{Finding, Severity};
use crate::cli::text::style::{FAINT, counted, paint};

#[derive(clap::Args)]
pub struct Args {
    /// A folder or one file; in a git work tree, it may use what lies above it
    dir: PathBuf,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Print what SOPS decrypted, and not ***
    #[arg(long)]
    show_secrets: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Yaml,
    /// A v1 List
    Json,
}

pub async fn execute(common: &Common, args: &Args) -> Result<ExitCode, Failure> {
    let setup = common.setup()?;
    let folder = Folder::open(&args.dir, &setup).map_err(Failure::failed)?;
    let loaded = folder.load(Loading::offline(&setup)).await?.map_err(|errors| {
        tell(folder.quote(&errors));
        Failure::failed(format_args!("nothing was rendered, because of {}", counted(errors.len(), "error")))
    })?;
    let (errors, loaded) = (loaded.app_errors(), loaded.contents);
    let warnings = loaded.warnings.into_iter().map(|warning| Finding::of_diagnostic(Severity::Warning, warning));
    tell(folder.quote(&warnings.collect::<Vec<_>>()));
    for skipped in &loaded.skipped {
        tell(paint(FAINT, format_args!("skipped {}: {}", skipped.path, skipped.reason)) + "\n");
    }
    let value = |object: &Object| if args.show_secrets { object.value() } else { croft_manifests::masked(object) };
    match args.output {
        Format::Json => {
            let items: Vec<_> = loaded.objects.iter().map(value).collect();
            print_exactly(format_args!("{:#}\n", json!({ "apiVersion": "v1", "kind": "List", "items": items })))?;
        }
        Format::Yaml => {
            let document = |object: &Object| {
                let source = object.source().to_string();
                let app = object.app().map(|app| format!("# App: {app}\n")).unwrap_or_default();
                format!("---\n# Source: {}\n{app}{}", source.escape_debug(), yaml::to_string(&value(object)))
            };
            print_exactly(loaded.objects.iter().map(document).collect::<String>())?;
        }
    }
    tell(folder.quote(&errors));
    let unknown = Vec::from_iter(loaded.apps.iter().filter(|app| !app.is_known()).map(|app| app.name.as_str()));
    if !unknown.is_empty() {
        let (count, names) = (counted(unknown.len(), "app"), unknown.join(", "));
        return Err(Failure::failed(format_args!("the output lacks {count}: {names}")));
    }
    Ok(ExitCode::SUCCESS)
}
