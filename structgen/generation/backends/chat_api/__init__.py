"""Any OpenAI-compatible API: Ollama, LM Studio, vLLM, SGLang, a router of llama-servers, or ours."""
