//! Tags that a chart takes from its values, or from its `appVersion` while no value is set.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::rc::Rc;

use croft_manifests::edit::{File, Node};

use super::Update;
use super::places::{MAX_WAYS, Places, Way, likeliest, mentions, names_image, text};

/// Each guess costs a render.
const MAX_GUESSES: usize = 3;
/// Aliases can make a small file endless.
const MAX_MAPS: usize = 10_000;

/// The keys that lead to a value.
type Path = Vec<String>;

/// Later values files win, so they are tried first; then the template, which may spell the image out.
/// `appVersion` comes last, since it serves everyone who uses the chart.
pub(super) fn ways(places: &mut Places, folder: &str, update: &Update) -> Vec<Way> {
    let source = &*update.target.object.source().path;
    let names = places.options.helm.values_files.iter().rev().map(String::as_str).chain(["values.yaml"]);
    let values: Vec<_> =
        names.filter_map(|name| places.open(folder, name).or_else(|_| places.open("", name)).ok()).collect();
    let template = places.open("", source).ok();
    let mut ways = likeliest(values.iter().chain(&template).flat_map(|file| mentions(file, update)).collect());
    ways.truncate(MAX_WAYS);

    let owner = source.rsplit_once("templates/").map_or(folder, |(chart, _)| chart.trim_end_matches('/'));
    let chart = places.open(owner, "Chart.yaml").ok();
    let subchart = chart.as_deref().filter(|_| owner != folder).and_then(|chart| text(top(chart)?, "/name"));
    let defaults = subchart.and_then(|name| Some((name, places.open(owner, "values.yaml").ok()?)));
    let paths = unset_tags(&values, defaults.as_ref().map(|(name, file)| (*name, &**file)), update);
    // The instance's own values file first: a tag in the chart's would pin every other instance too.
    let writable = values.iter().filter(|file| top(file).is_some_and(|top| top.get("sops").is_none()));
    for file in writable.clone().next().into_iter().chain(writable.skip(1).last()) {
        ways.extend(paths.iter().filter_map(|path| set_tag(file, path, update)));
    }
    ways.extend(values.iter().flat_map(|file| versions(file, "version", update)).take(MAX_GUESSES));
    ways.extend(chart.iter().flat_map(|chart| versions(chart, "appversion", update)).take(1));
    ways
}

fn top(file: &File) -> Option<Node<'_>> {
    file.maps().next()
}

/// Where the values may have a place for the tag, the likeliest first.
fn unset_tags(values: &[Rc<File>], subchart: Option<(&str, &File)>, update: &Update) -> Vec<Path> {
    let prefix: Path = subchart.iter().map(|(name, _)| (*name).to_owned()).collect();
    let tops = subchart.map(|(_, file)| (prefix.clone(), file)).into_iter();
    let tops = tops.chain(values.iter().map(|file| (Path::new(), &**file)));
    let mut waiting: VecDeque<_> = tops.filter_map(|(path, file)| Some((path, top(file)?))).collect();
    let (target, current) = (update.target, update.scan.image.version());
    let mut found = Vec::new();
    for _ in 0..MAX_MAPS {
        let Some((path, map)) = waiting.pop_front() else { break };
        let below = |key: &str| [&path[..], &[key.to_owned()]].concat();
        let is_named = path.iter().any(|key| *key == target.container || target.object.name().ends_with(key));
        let score = (names_image(map, update), is_named);
        for (key, node) in map.fields() {
            if node.fields().next().is_some() && waiting.len() < MAX_MAPS {
                waiting.push_back((below(key), node));
            } else if key.to_ascii_lowercase().ends_with("tag") && (node.is_blank() || node.text() == Some(&current)) {
                found.push((score, below(key)));
            }
        }
        if map.get("tag").is_none() && (map.get("repository").is_some() || path.last().is_some_and(|it| it == "image"))
        {
            found.push((score, below("tag")));
        }
    }
    found.sort_by_key(|(score, _)| Reverse(*score));
    let usual = prefix.into_iter().chain(["image", "tag"].map(String::from)).collect();
    let mut paths = Vec::new();
    for path in found.into_iter().map(|(_, path)| path).chain([usual]) {
        if paths.len() < MAX_GUESSES && !paths.contains(&path) {
            paths.push(path);
        }
    }
    paths
}

fn set_tag(file: &File, path: &Path, update: &Update) -> Option<Way> {
    let path: Vec<_> = path.iter().map(String::as_str).collect();
    Some(Way::edits(file, [top(file)?.fill(&path, &update.to.version())?]))
}

/// The fields whose key has this ending and whose value is the tag, to which the template may add a `v`.
fn versions(file: &File, ending: &str, update: &Update) -> Vec<Way> {
    let (old, new) = update.change();
    let edit = |node: Node| match node.text()? {
        value if value == old => node.replace(value, &new),
        value if Some(value) == old.strip_prefix('v') => node.replace(value, new.strip_prefix('v')?),
        _ => None,
    };
    let fields = file.maps().flat_map(Node::fields).filter(|(key, _)| key.to_ascii_lowercase().ends_with(ending));
    fields.filter_map(|(_, node)| edit(node)).map(|edit| Way::edits(file, [edit])).collect()
}
