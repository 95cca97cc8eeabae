# `flux bootstrap` writes a Kustomization like this one. It builds git.path itself, so it is the root app.
# Its source is not defined here, so it is the commit that croft follows.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: flux-system
  namespace: flux-system
spec:
  interval: 10m
  path: ./clusters/production
  prune: true
  sourceRef:
    kind: GitRepository
    name: flux-system
