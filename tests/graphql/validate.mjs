// @ts-check
// Reads a JSON array of GraphQL requests, prints what GitHub's published schema has against them, and fails if it
// has anything.

import { json } from "node:stream/consumers";
import { schema as published } from "@octokit/graphql-schema";
import { buildClientSchema, getOperationAST, getVariableValues, parse, validate } from "graphql";

/** @typedef {{ query: string, variables: Record<string, unknown> }} Request */

const schema = buildClientSchema(/** @type {import("graphql").IntrospectionQuery} */ (published.json));

/**
 * @param {Request} request
 * @returns {readonly Error[]}
 */
function problems({ query, variables }) {
  const document = parse(query);
  const declared = getOperationAST(document)?.variableDefinitions ?? [];
  return [...validate(schema, document), ...(getVariableValues(schema, declared, variables).errors ?? [])];
}

const requests = /** @type {Request[]} */ (await json(process.stdin));
for (const problem of requests.flatMap(problems)) {
  console.error(String(problem));
  process.exitCode = 1;
}
