"""The MCP server, and its set-up in coding agents."""
