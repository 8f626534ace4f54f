// The real service, on a PostgreSQL of its own or on another service's.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

const ADMIN_TOKEN = "the-admin-token-of-the-page-tests-0123456789";

export class Service {
  #directory = mkdtempSync(`${tmpdir()}/expid-page.`);
  #process;
  #options;

  static async start(options) {
    const service = new Service();
    service.#options = options ?? ["--data-dir", `${service.#directory}/data`];
    chmodSync(service.#directory, 0o711); // As root, it runs PostgreSQL as another user.
    await service.listen("127.0.0.1:0");
    return service;
  }

  get log() {
    return readFileSync(`${this.#directory}/log`, "utf8");
  }

  async listen(address = new URL(this.url).host) {
    this.#process = spawn(
      process.env.EXPID_PROGRAM,
      ["serve", "--listen", address, ...this.#options],
      {
        env: { PATH: process.env.PATH, EXPID_ADMIN_TOKEN: ADMIN_TOKEN },
        stdio: ["ignore", "ignore", openSync(`${this.#directory}/log`, "w")],
      },
    );
    const entry = (event) =>
      this.log
        .split("\n")
        .slice(0, -1)
        .find((line) => line.includes(`"${event}"`));
    while (!entry("listening")) {
      assert.equal(this.#process.exitCode, null, this.log);
      await sleep(50);
    }
    this.url = JSON.parse(entry("listening")).url;
    this.database = JSON.parse(entry("database.private") ?? "{}").message;
  }

  /** Runs `during` while the process is frozen: its connections stay open, and get no answer. */
  async frozen(during) {
    this.#process.kill("SIGSTOP");
    try {
      await during();
    } finally {
      this.#process.kill("SIGCONT");
    }
  }

  async pause() {
    if (this.#process.exitCode === 0) return;
    this.#process.kill();
    const [status] = await once(this.#process, "exit");
    assert.equal(status, 0, this.log.slice(-4000));
  }

  async stop() {
    await this.pause();
    rmSync(this.#directory, { recursive: true });
  }

  run(program, words, token = ADMIN_TOKEN, settings = {}) {
    const env = { PATH: process.env.PATH, EXPID_URL: this.url, EXPID_TOKEN: token, ...settings };
    return execFileSync(program, words, { env, encoding: "utf8" }).trim();
  }

  /** What `expid open` prints. */
  link(token, settings) {
    return this.run(process.env.EXPID_PROGRAM, ["open"], token, settings);
  }

  /** A call as the admin, which must succeed. `body` is a value, or JSON text. */
  async call(method, path, body) {
    const response = await fetch(`${this.url}/v1/${path}`, {
      method,
      headers: { Authorization: `Bearer ${ADMIN_TOKEN}`, Connection: "close" },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const text = await response.text();
    assert.ok(response.ok, text);
    return JSON.parse(text);
  }

  /** The table of results answers 503 for as long as the index is catching up. */
  async awaitIndex() {
    const headers = { Authorization: `Bearer ${ADMIN_TOKEN}`, Connection: "close" };
    while ((await fetch(`${this.url}/v1/results?limit=1`, { headers })).status === 503)
      await sleep(50);
  }

  get = (path) => this.call("GET", path);
  token = async (name, role) => (await this.call("POST", "tokens", { name, role })).token;
  register = (content_id, model, more) =>
    this.call("POST", "experiments", { corpus: { content_id }, model, ...more });
  record = ({ ids }, epoch, more) =>
    this.call("POST", `runs/${ids.run}/checkpoints`, {
      epoch,
      uri: `s3://tests/${ids.run}/${epoch}`,
      ...more,
    });
}
