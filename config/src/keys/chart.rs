//! The chart's own keys.

use super::Shape::{self, *};
use super::{Key, Role};

const fn key(path: &'static str, shape: Shape, meaning: &'static str) -> Key {
    Key::new(Role::Pod, path, shape, meaning)
}

#[rustfmt::skip]
pub(super) const KEYS: &[Key] = &[
    key("image.repository", Text, "The image. Unset: the released one, or `localhost/croft` for the chart in a checkout."),
    key("image.tag", Any, "Its tag. Unset: the chart's `appVersion`."),
    key("image.pullPolicy", Choice(&["Always", "IfNotPresent", "Never"]), "When the node pulls it.").default("IfNotPresent"),
    key("image.pullSecret", ObjectName, "A Secret to pull it with."),
    key("replicaCount", Amount, "Pods to run. One leads; the others stand by.").default("1"),
    key("rbac.create", Bool, "`false` is `rbac.role: none`.").default("true"),
    key("rbac.role", Choice(&["admin", "full", "cluster", "none"]), "The rights that croft is given: see [Installing](install.md#rights).").default("admin"),
    key("rbac.extraRules", List, "Rules for a Role beside `admin`, in each namespace in scope."),
    key("serviceAccount.create", Bool, "Make a ServiceAccount.").default("true"),
    key("serviceAccount.name", ObjectName, "Its name, or that of an existing one."),
    key("serviceAccount.annotations", Map, "Its annotations."),
    key("service.type", Choice(&["ClusterIP", "NodePort", "LoadBalancer"]), "The Service's type.").default("ClusterIP"),
    key("service.port", Count, "The Service's port.").default("3030"),
    key("service.createClusterIP", Bool, "`false` makes a `ClusterIP` Service headless.").default("true"),
    key("resources", Map, "The container's resources. Unset: requests of 10m CPU and 32Mi, and no limit."),
    key("podSecurityContext", Map, "Merged over the pod's security context; `null` removes a field."),
    key("securityContext", Map, "The same for the container."),
    key("priorityClassName", Text, "As in a pod."),
    key("nodeSelector", Map, "As in a pod; `kubernetes.io/os: linux` is added."),
    key("tolerations", List, "As in a pod."),
    key("affinity", Map, "As in a pod."),
    key("hostAliases", Any, "As in a pod."),
    key("dnsPolicy", Text, "As in a pod."),
    key("dnsConfig", Map, "As in a pod."),
    key("annotations", Map, "Annotations of the pod."),
    key("podLabels", Map, "Labels of the pod."),
    key("extraEnvs", List, "The container's `env`, for instance `HTTPS_PROXY` or `RUST_LOG`."),
    key("extraEnvsFrom", List, "The container's `envFrom`."),
    key("extraVolumes", List, "More volumes."),
    key("extraVolumeMounts", List, "More mounts."),
    key("extraContainers", List, "More containers."),
    key("initContainers", Map, "Init containers, as a map from name to container."),
    key("prometheus.enabled", Bool, "Annotate the pod with `prometheus.io/scrape`.").default("false"),
    key("prometheus.serviceMonitor.create", Bool, "Make a ServiceMonitor.").default("false"),
    key("prometheus.serviceMonitor.interval", Text, "Its scrape interval."),
    key("prometheus.serviceMonitor.scrapeTimeout", Text, "Its scrape timeout."),
    key("prometheus.serviceMonitor.namespace", Text, "Its namespace. Unset: the release namespace."),
    key("prometheus.serviceMonitor.additionalLabels", Map, "Its labels."),
    key("nameOverride", Text, "Replaces the word `croft` (or `flux`) in object names."),
    key("fullnameOverride", Text, "Replaces the whole of those names."),
    key("global", Any, "Helm's values for subcharts; not used."),
];
