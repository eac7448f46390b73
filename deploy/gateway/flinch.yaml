# The gateway's config under Compose. docs/policy.md lists the settings.
keys:
  default:
    env: FLINCH_API_KEY
    domains: [general, medical, legal]
