# All that croft needs for this repository, besides git.url. The other files are as Argo CD takes them.
git:
  path: bootstrap
render:
  expand: [argocd]
