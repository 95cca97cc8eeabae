//! Which release a chart continues, when its name has changed or another chart has come to share it.

use std::collections::BTreeMap;

use croft_manifests::release::ReleaseId;

/// The index of the one that `release` continues among `left`, which no chart stands for any more.
/// Each has its chart's path, as `charts` have.
pub(super) fn find(
    release: &ReleaseId,
    charts: &BTreeMap<ReleaseId, String>,
    left: &[(&ReleaseId, &str)],
) -> Option<usize> {
    let namesakes: Vec<_> = (0..left.len()).filter(|index| left[*index].0.name == release.name).collect();
    let in_its_place = namesakes.iter().find(|index| charts.get(release).is_some_and(|path| path == left[**index].1));
    let is_alone = charts.keys().filter(|other| other.name == release.name).count() == 1;
    in_its_place.or(namesakes.first().filter(|_| is_alone && namesakes.len() == 1)).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(name: &str, chart: &str) -> ReleaseId {
        ReleaseId { name: name.into(), chart: chart.into() }
    }

    #[test]
    fn a_chart_continues_the_release_of_its_name_that_was_in_its_place_or_has_no_other_heir() {
        let (old, new, second) = (id("shop", "app"), id("shop", "app-ha"), id("shop", "cache"));
        let left = [(&old, "a")];
        assert_eq!(find(&new, &[(new.clone(), "moved".into())].into(), &left), Some(0));
        let both = [(new.clone(), "a".into()), (second.clone(), "b".into())].into();
        assert_eq!([find(&new, &both, &left), find(&second, &both, &left)], [Some(0), None]);
        let renamed = id("store", "app");
        assert_eq!(find(&renamed, &[(renamed.clone(), "a".into())].into(), &left), None);
    }
}
