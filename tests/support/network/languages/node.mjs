// Talks to its own servers, and to the listed host at the port in its argument.
import assert from "node:assert";
import dgram from "node:dgram";
import dns from "node:dns/promises";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";

const server = http.createServer((_, reply) => reply.end("ping")).listen(0);
await once(server, "listening");
const get = async () => (await fetch(`http://localhost:${server.address().port}/`)).text();
assert.deepEqual(await Promise.all(Array.from({ length: 200 }, get)), Array(200).fill("ping"));

const [listener, sender] = [dgram.createSocket("udp4").bind(0), dgram.createSocket("udp4")];
await once(listener, "listening");
sender.send("ping", listener.address().port);
assert.equal((await once(listener, "message"))[0], "ping");

// This resolver is c-ares, and `connect` uses the C library's.
assert.deepEqual(await dns.resolve4("node.listed.test"), ["10.9.0.1"]);
const listed = net.connect(process.argv[2], "node.listed.test");
listed.write("ping");
assert.equal((await once(listed, "data"))[0], "ping");
process.exit(0);
