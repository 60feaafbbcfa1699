"""Language models as policies: `hf:NAME` and `openai:NAME`."""
