# For the namespace shop-dev. It takes every commit at once.
git:
  url: https://git.example/shop/deploy.git
  path: overlays/dev
commitStatus:
  provider: gitea
  secretName: forge
