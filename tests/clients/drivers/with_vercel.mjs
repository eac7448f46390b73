// Reads a job from each line of stdin, and writes what the AI SDK made of the reply.
import { createInterface } from "node:readline";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, Output, streamText, tool } from "ai";
import { z } from "zod";

globalThis.AI_SDK_LOG_WARNINGS = false;
const flinch = createOpenAI({ baseURL: process.argv[2], apiKey: "unused" });
const verdictIn = (body) => body?.choices?.[0]?.flinch ?? body?.response?.flinch ?? body?.flinch;

async function ask({ api, model, stream, structured, tools }) {
  const options = {
    model: flinch[api](model),
    prompt: "Hi",
    maxRetries: 0,
    providerOptions: { openai: { store: false } },
    output: structured ? Output.object({ schema: z.object({ name: z.string() }) }) : undefined,
    tools: tools ? { weather: tool({ inputSchema: z.object({ city: z.string() }) }) } : undefined,
  };
  if (!stream) {
    const result = await generateText({ ...options, include: { responseBody: true } });
    return { text: result.text, ending: result.finishReason, verdict: verdictIn(result.response.body) };
  }
  const result = streamText({ ...options, include: { rawChunks: true }, onError() {} });
  let verdict;
  for await (const part of result.fullStream) {
    if (part.type === "error") throw part.error;
    if (part.type === "raw") verdict ??= verdictIn(part.rawValue);
  }
  return { text: await result.text, ending: await result.finishReason, verdict };
}

for await (const line of createInterface({ input: process.stdin })) {
  // For output that is not the JSON asked for, the error has the reply's `text`.
  const failure = (error) => ({ error: `${error.name}: ${error.text ?? error.message ?? JSON.stringify(error)}` });
  console.log(JSON.stringify(await ask(JSON.parse(line)).catch(failure)));
}
