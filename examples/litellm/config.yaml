# LiteLLM with turnstop as a gate: requests are masked before the model sees them, and no part of an answer reaches
# the client before turnstop has passed all of it. The price is that a streamed answer arrives at once, at its end.
#
#   export ANTHROPIC_API_BASE=https://api.anthropic.com ANTHROPIC_API_KEY=...
#   export OPENAI_API_BASE=https://api.openai.com/v1 OPENAI_API_KEY=...
#   export TURNSTOP_URL=http://127.0.0.1:7411 TURNSTOP_KEY="$(turnstop keys add litellm --gateway)"
#   export LITELLM_MASTER_KEY=sk-...
#   litellm --config config.yaml

model_list:
  # Clients ask for the alias, so the model behind it can change without them.
  - model_name: coder
    litellm_params:
      model: anthropic/claude-sonnet-4-5
      api_base: os.environ/ANTHROPIC_API_BASE
      api_key: os.environ/ANTHROPIC_API_KEY
      # Seconds to wait for a stream's first chunk, and for each later one.
      stream_timeout: 20
  - model_name: coder-fallback
    litellm_params:
      model: openai/gpt-4.1
      api_base: os.environ/OPENAI_API_BASE
      api_key: os.environ/OPENAI_API_KEY
      stream_timeout: 20

router_settings:
  # A model that fails or stalls hands over at once.
  num_retries: 0
  fallbacks:
    - coder: [coder-fallback]

litellm_settings:
  # Closes the routes whose text LiteLLM would not show to turnstop.
  callbacks: checked_routes.callback

guardrails:
  - guardrail_name: turnstop
    litellm_params:
      guardrail: generic_guardrail_api
      mode: [pre_call, post_call]
      default_on: true
      api_base: os.environ/TURNSTOP_URL
      api_key: os.environ/TURNSTOP_KEY
      # Longer than turnstop's own 10 seconds, so that turnstop decides what an unfinished check means.
      timeout: 15
      # One check for each answer. By default LiteLLM sends the whole answer so far at every fifth chunk.
      streaming_end_of_stream_only: true
      # Without this, the client already has the answer when the verdict comes.
      streaming_buffer_until_moderated: true
      # What to do when turnstop is down, too slow or undecided. `fail_open` lets the text through unchecked.
      unreachable_fallback: fail_closed

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
