# LiteLLM with turnstop as a record, not a gate. Answers stream live and are checked once, after their last chunk.
#
# The client has ALL of a flagged streamed answer, tool calls included, before the verdict comes, and an agent acts on
# it. Requests are not checked. Only an answer that is not streamed is withheld. To enforce, use config.yaml, which
# also lists the variables to set.

model_list:
  - model_name: coder
    litellm_params:
      model: anthropic/claude-sonnet-4-5
      api_base: os.environ/ANTHROPIC_API_BASE
      api_key: os.environ/ANTHROPIC_API_KEY

guardrails:
  - guardrail_name: turnstop
    litellm_params:
      guardrail: generic_guardrail_api
      mode: post_call
      default_on: true
      api_base: os.environ/TURNSTOP_URL
      api_key: os.environ/TURNSTOP_KEY
      timeout: 15
      streaming_end_of_stream_only: true
      streaming_buffer_until_moderated: false
      unreachable_fallback: fail_open

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
