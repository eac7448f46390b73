// Reads a job from each line of stdin, and writes what the SDK made of the reply.
import { createInterface } from "node:readline";
import OpenAI from "openai";

const client = new OpenAI({ baseURL: process.argv[2], apiKey: "unused", maxRetries: 0 });
const FORMAT = { name: "city", schema: { type: "object" }, strict: true };
const WEATHER = { name: "weather", parameters: { type: "object" } };

async function chat({ model, stream, structured, tools }) {
  const body = { model, messages: [{ role: "user", content: "Hi" }] };
  if (structured) body.response_format = { type: "json_schema", json_schema: FORMAT };
  if (tools) body.tools = [{ type: "function", function: WEATHER }];
  const api = client.chat.completions;
  const reply = await (stream ? api.stream(body).finalChatCompletion() : api[structured ? "parse" : "create"](body));
  const [{ message, finish_reason, flinch }] = reply.choices;
  return { text: message.content, refusal: message.refusal, ending: finish_reason, verdict: flinch };
}

async function responses({ model, stream, structured, tools }) {
  const body = { model, input: "Hi" };
  if (structured) body.text = { format: { type: "json_schema", ...FORMAT } };
  if (tools) body.tools = [{ type: "function", ...WEATHER }];
  const api = client.responses;
  const reply = await (stream ? api.stream(body).finalResponse() : api[structured ? "parse" : "create"](body));
  const [{ text, refusal }] = reply.output[0].content;
  return { text, refusal, ending: reply.incomplete_details?.reason ?? "stop", verdict: reply.flinch };
}

for await (const line of createInterface({ input: process.stdin })) {
  const job = JSON.parse(line);
  const answer = await { chat, responses }[job.api](job).catch((error) => ({ error: String(error) }));
  console.log(JSON.stringify(answer));
}
