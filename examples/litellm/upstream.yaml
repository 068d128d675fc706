# LiteLLM with turnstop's proxy as its upstream: answers stream while they are checked, and a refused tool call is
# repaired. The provider's key is in turnstop's `[proxy.anthropic]`. Keep it out of LiteLLM's environment, so that no
# route of LiteLLM's can go around turnstop.
#
#   export TURNSTOP_PROXY_URL=http://127.0.0.1:7411/anthropic TURNSTOP_KEY="$(turnstop keys add litellm)"
#   export LITELLM_MASTER_KEY=sk-...
#   litellm --config upstream.yaml

model_list:
  # Clients ask for the alias, so the model behind it can change without them.
  - model_name: coder
    litellm_params:
      model: anthropic/claude-sonnet-4-5
      api_base: os.environ/TURNSTOP_PROXY_URL
      api_key: os.environ/TURNSTOP_KEY
      # Seconds to wait for a stream's first chunk, and for each later one.
      stream_timeout: 20
  - model_name: coder-fallback
    litellm_params:
      model: anthropic/claude-haiku-4-5
      api_base: os.environ/TURNSTOP_PROXY_URL
      api_key: os.environ/TURNSTOP_KEY
      stream_timeout: 20
  # With `[proxy.openai]` in turnstop's settings:
  # - model_name: gpt
  #   litellm_params:
  #     model: openai/gpt-4.1
  #     api_base: http://127.0.0.1:7411/openai/v1
  #     api_key: os.environ/TURNSTOP_KEY
  # To go on while turnstop is down, add this and put it last among the fallbacks. Nothing is checked or masked on it,
  # and it is also used when turnstop is undecided.
  # - model_name: coder-unchecked
  #   litellm_params:
  #     model: anthropic/claude-sonnet-4-5
  #     api_key: os.environ/UNCHECKED_API_KEY

router_settings:
  # A model that fails or stalls hands over at once.
  num_retries: 0
  fallbacks:
    - coder: [coder-fallback]

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
