# For the namespace shop. It reviews pull requests, and takes a commit once staging has been healthy with it for an hour.
git:
  url: https://git.example/shop/deploy.git
  path: overlays/production
  require:
    statuses: [croft/shop-staging/croft]
    for: 1h
commitStatus:
  provider: gitea
  secretName: forge
review:
  enabled: true
