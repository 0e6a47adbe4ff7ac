// oidc-provider, with tokens that last four seconds. It prints its issuer once it listens.
//
//   node issuer.mjs NODE_MODULES [dpop]
import { once } from "node:events";
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";

const [modules, mode] = process.argv.slice(2);
const { default: Provider } = await import(pathToFileURL(`${modules}/oidc-provider/lib/index.js`));

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const enabled = { enabled: true };
const provider = new Provider(issuer, {
  scopes: ["openid", "offline_access", "notes"],
  clients: [
    { client_id: "machine", client_secret: "machine-secret", grant_types: ["client_credentials"], response_types: [], redirect_uris: [] },
    {
      client_id: "known", token_endpoint_auth_method: "none", application_type: "native",
      grant_types: ["authorization_code", "refresh_token"], redirect_uris: ["http://localhost/callback"],
    },
  ],
  clientDefaults: { dpop_bound_access_tokens: mode === "dpop" },
  features: {
    registration: enabled,
    deviceFlow: enabled,
    clientCredentials: enabled,
    revocation: enabled,
    resourceIndicators: {
      ...enabled,
      useGrantedResource: () => true,
      getResourceServerInfo: (_, audience) => ({ scope: "notes", audience, accessTokenFormat: "jwt", accessTokenTTL: 4 }),
    },
  },
});
provider.on("grant.success", (ctx) => console.log("granted", ctx.oidc.params.grant_type));
server.on("request", provider.callback());
console.log(issuer);
