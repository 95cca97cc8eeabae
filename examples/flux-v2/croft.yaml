# All that croft needs for this repository, besides git.url. The other files are as Flux takes them.
git:
  path: clusters/production
render:
  expand: [flux]
