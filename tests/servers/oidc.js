// oidc-provider with rotating refresh tokens: a token that is used twice revokes its whole grant.
// Its own API is /me. GET /grants lists the grant types of the token requests so far, with "!" before a refused one.
// A login is an email address, which it calls verified unless the word "unverified" follows.
import Provider from "oidc-provider";

const [port, redirectUri] = process.argv.slice(2);
const client = {
  client_secret: "a secret: with +, % and &",
  grant_types: ["authorization_code", "refresh_token", "client_credentials"],
  redirect_uris: [redirectUri],
};
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    { ...client, client_id: "basic", token_endpoint_auth_method: "client_secret_basic" },
    { ...client, client_id: "body", token_endpoint_auth_method: "client_secret_post" },
  ],
  claims: { email: ["email", "email_verified"], profile: ["name"] },
  findAccount: (context, sub) => ({
    accountId: sub,
    claims: () => ({ sub, name: "Anna Smit", email: sub.split(" ")[0], email_verified: !sub.endsWith("unverified") }),
  }),
  features: {
    clientCredentials: { enabled: true },
    introspection: { enabled: true },
    revocation: { enabled: true },
  },
  pkce: { required: () => true },
  rotateRefreshToken: true,
  scopes: ["openid", "offline_access", "orders"],
  ttl: { AccessToken: 3600, ClientCredentials: 3600 },
});

const grants = [];
provider.on("grant.success", (context) => grants.push(context.oidc.params.grant_type));
provider.on("grant.error", (context) => grants.push(`!${context.oidc.params?.grant_type}`));
provider.use((context, next) => (context.path === "/grants" ? (context.body = grants) : next()));
provider.listen(Number(port), "127.0.0.1");
