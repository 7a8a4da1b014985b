image: registry.example.com/atta:1
repos:
  shop:
    forge: {kind: github, repo: team/shop}
edge:
  secrets: {GITHUB_TOKEN: token}
agents:
  secrets: {ANTHROPIC_API_KEY: key}
