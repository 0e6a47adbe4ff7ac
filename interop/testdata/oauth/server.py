"""An MCP server with one tool behind OAuth. It prints its endpoint once it listens.

    server.py sdk             the Python SDK, as its own issuer
    server.py fastmcp         FastMCP, as its own issuer
    server.py remote ISSUER   FastMCP, which takes the JWTs of ISSUER
"""

import socket
import sys

import uvicorn
from fastmcp import FastMCP
from fastmcp.server.auth import RemoteAuthProvider
from fastmcp.server.auth.providers import in_memory
from fastmcp.server.auth.providers.jwt import JWTVerifier
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.fastmcp import FastMCP as SDKServer

in_memory.DEFAULT_ACCESS_TOKEN_EXPIRY_SECONDS = 4

listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
options = {
    "required_scopes": ["notes"],
    "client_registration_options": ClientRegistrationOptions(enabled=True, valid_scopes=["notes"], default_scopes=["notes"]),
    "revocation_options": RevocationOptions(enabled=True),
}

match sys.argv[1:]:
    case ["sdk"]:
        settings = AuthSettings(issuer_url=origin, resource_server_url=f"{origin}/mcp", **options)
        server = SDKServer("sdk", auth=settings, auth_server_provider=in_memory.InMemoryOAuthProvider(origin, **options))
        make_app = server.streamable_http_app
    case ["fastmcp"]:
        server = FastMCP("fastmcp", auth=in_memory.InMemoryOAuthProvider(origin, **options))
        make_app = server.http_app
    case ["remote", issuer]:
        verifier = JWTVerifier(jwks_uri=f"{issuer}/jwks", issuer=issuer, audience=f"{origin}/mcp", required_scopes=["notes"])
        server = FastMCP("remote", auth=RemoteAuthProvider(verifier, [issuer], origin))
        make_app = server.http_app
    case _:
        sys.exit(__doc__)


@server.tool(annotations={"readOnlyHint": True})
def greet() -> str:
    return "hello from Python"


app = make_app()
print(f"{origin}/mcp", flush=True)
uvicorn.Server(uvicorn.Config(app, access_log=False)).run(sockets=[listener])
