//! What is known of Kubernetes' own kinds without asking a cluster, as of 1.34.

/// How Flux v1 patched a group's kinds: strategically if its client library had their types.
#[derive(Clone, Copy, PartialEq)]
enum Patch {
    Strategic,
    JsonMerge,
}

/// Each group, with its kinds that have no namespace.
/// They are named one by one, because custom resources such as the Gateway API's also live under `k8s.io`.
const GROUPS: &[(&str, Patch, &[&str])] = &[
    ("", Patch::Strategic, &["Namespace", "Node", "PersistentVolume"]),
    (
        "admissionregistration.k8s.io",
        Patch::Strategic,
        &[
            "MutatingAdmissionPolicy",
            "MutatingAdmissionPolicyBinding",
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    ("apiextensions.k8s.io", Patch::JsonMerge, &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io", Patch::JsonMerge, &["APIService"]),
    ("apps", Patch::Strategic, &[]),
    ("autoscaling", Patch::Strategic, &[]),
    ("batch", Patch::Strategic, &[]),
    ("certificates.k8s.io", Patch::Strategic, &["CertificateSigningRequest", "ClusterTrustBundle"]),
    ("coordination.k8s.io", Patch::Strategic, &[]),
    ("discovery.k8s.io", Patch::Strategic, &[]),
    ("extensions", Patch::Strategic, &[]),
    ("flowcontrol.apiserver.k8s.io", Patch::Strategic, &["FlowSchema", "PriorityLevelConfiguration"]),
    ("networking.k8s.io", Patch::Strategic, &["IPAddress", "IngressClass", "ServiceCIDR"]),
    ("node.k8s.io", Patch::Strategic, &["RuntimeClass"]),
    ("policy", Patch::Strategic, &[]),
    ("rbac.authorization.k8s.io", Patch::Strategic, &["ClusterRole", "ClusterRoleBinding"]),
    ("resource.k8s.io", Patch::JsonMerge, &["DeviceClass", "ResourceSlice"]),
    ("scheduling.k8s.io", Patch::Strategic, &["PriorityClass"]),
    (
        "storage.k8s.io",
        Patch::Strategic,
        &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"],
    ),
];

/// Whether `group` is no custom resource's. Those must have a dot in their name.
pub fn is_built_in(group: &str) -> bool {
    !group.contains('.') || GROUPS.iter().any(|(name, ..)| *name == group)
}

/// Whether this is a built-in kind without a namespace.
pub fn is_cluster_scoped(group: &str, kind: &str) -> bool {
    GROUPS.iter().any(|(name, _, kinds)| *name == group && kinds.contains(&kind))
}

/// Whether a patch file of a `.flux.yaml` holds strategic merge patches for the kinds of `group`.
pub(crate) fn merges_strategically(group: &str) -> bool {
    GROUPS.iter().any(|(name, patch, _)| *name == group && *patch == Patch::Strategic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_under_k8s_io_may_be_a_custom_one() {
        assert!(is_built_in("networking.k8s.io") && is_cluster_scoped("networking.k8s.io", "IngressClass"));
        assert!(!is_built_in("gateway.networking.k8s.io") && !merges_strategically("gateway.networking.k8s.io"));
    }

    #[test]
    fn not_every_built_in_group_merges_strategically() {
        assert!(merges_strategically("apps") && merges_strategically("rbac.authorization.k8s.io"));
        assert!(is_built_in("apiregistration.k8s.io") && !merges_strategically("apiregistration.k8s.io"));
    }
}
