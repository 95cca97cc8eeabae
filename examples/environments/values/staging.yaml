# For the namespace shop-staging. It takes a commit once CI has passed.
git:
  url: https://git.example/shop/deploy.git
  path: overlays/staging
  require:
    statuses: [ci/test]
commitStatus:
  provider: gitea
  secretName: forge
