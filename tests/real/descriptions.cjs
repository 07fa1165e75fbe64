// Holds what we send against an API's published description, and prints each disagreement.
//   descriptions.cjs graphql SCHEMA DOCUMENT <requests.json
//   descriptions.cjs rest OPENAPI LIST <requests.json
const fs = require("node:fs");
const graphql = require("graphql");

const [mode, described, ours] = process.argv.slice(2);
const read = (file) => fs.readFileSync(file, "utf8");
const sent = JSON.parse(read(0));

function* graphqlFaults() {
  const schema = graphql.buildSchema(read(described), { assumeValid: true });
  const document = graphql.parse(read(ours));
  yield* graphql.validate(schema, document);
  for (const { operationName, variables } of sent) {
    const operation = graphql.getOperationAST(document, operationName);
    yield* graphql.getVariableValues(schema, operation.variableDefinitions, variables).errors ?? [];
  }
}

function fits(value, schema) {
  const choices = schema.oneOf ?? schema.anyOf;
  if (choices && !schema.type) return choices.some((choice) => fits(value, choice));
  if (schema.enum) return schema.enum.includes(value);
  if (schema.type === "array") return Array.isArray(value) && value.every((item) => fits(item, schema.items));
  if (schema.type !== "object") return typeof value === (schema.type === "integer" ? "number" : schema.type);
  const isKnown = ([name, field]) => schema.properties?.[name] && fits(field, schema.properties[name]);
  return (schema.required ?? []).every((name) => name in value) && Object.entries(value).every(isKnown);
}

function* restFaults() {
  const api = JSON.parse(read(described));
  const resolve = (item) => (item.$ref ? item.$ref.split("/").slice(1).reduce((part, key) => part[key], api) : item);
  const find = (method, path) => {
    const wanted = `/repos/{}/{}${path}`.replace(/\/$/, "").replace(/\/\d+/g, "/{}");
    const key = Object.keys(api.paths).find((own) => own.replace(/\{\w+\}/g, "{}") === wanted);
    return api.paths[key]?.[method.toLowerCase()];
  };
  const bodyOf = (operation) => resolve(operation.requestBody?.content["application/json"].schema ?? {});
  for (const line of read(ours).split("\n").filter((line) => /^[A-Z]/.test(line))) {
    const [method, path, ...fields] = line.split(" ");
    const operation = find(method, path);
    if (!operation) {
      yield `there is no ${method} ${path}`;
      continue;
    }
    const inQuery = operation.parameters.map(resolve).filter((it) => it.in === "query").map((it) => it.name);
    const body = bodyOf(operation);
    const inBody = [body, ...(body.oneOf ?? [])].flatMap((it) => Object.keys(it.properties ?? {}));
    yield* fields.filter((it) => !inQuery.includes(it) && !inBody.includes(it)).map((it) => `${method} ${path} has no ${it}`);
  }
  for (const [line, body] of sent) {
    if (!fits(body, bodyOf(find(...line.split(" "))))) yield `${line} does not take ${JSON.stringify(body)}`;
  }
}

for (const fault of mode === "graphql" ? graphqlFaults() : restFaults()) {
  console.log(String(fault));
  process.exitCode = 1;
}
