// Requests to the server.

/** A request that failed. `status` is 0 if the server did not answer. */
export class Failure extends Error {
  constructor(status, body) {
    super(typeof body.detail === "string" ? body.detail : `The server answered with the status ${status}.`);
    this.status = status;
    this.body = body;
  }
}

export async function request(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch {
    throw new Failure(0, { detail: "The server does not answer. Start structgen review again." });
  }
  if (!response.ok) throw new Failure(response.status, await response.json().catch(() => ({})));
  return response;
}

export const get = async (path) => (await request(path)).json();

export async function send(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method, headers, body: JSON.stringify(body) })).json();
}
