// Validates an emulator's traffic against a host's OpenAPI 3.0 description.
import { Ajv } from 'ajv';

const ajv = new Ajv({ strict: false, validateFormats: false, allErrors: true });

/** The last parameter of a template may hold slashes, as a file's path or a branch does. */
function findOperation({ paths }, method, path) {
  const candidates = Object.keys(paths).filter((template) => {
    const pattern = RegExp.escape(template)
      .replace(/\\\{\w+\\\}$/, (parameter) => (/path|ref|branch/.test(parameter) ? '.+' : '[^/]+'))
      .replace(/\\\{[\w-]+\\\}/g, '[^/]+');
    return paths[template][method] && new RegExp(`^${pattern}$`).test(path);
  });
  const [template] = candidates.toSorted((a, b) => a.split('{').length - b.split('{').length);
  return template && paths[template][method];
}

export function createTrafficValidator(description, prefix = '') {
  const resolveReference = (node) =>
    node?.$ref
      ? resolveReference(
          node.$ref
            .split('/')
            .slice(1)
            .reduce((parent, key) => parent[key], description),
        )
      : node;

  /**
   * Follows `value` through `schema`, and lists what does not match. A field that the description lacks is an error. A
   * response may omit required fields, because the emulators return only those that the product reads.
   */
  function listErrors(schemaNode, value, path, checksRequired) {
    const {
      properties,
      items,
      required = [],
      allOf,
      anyOf,
      oneOf,
      nullable,
      type,
      ...constraints
    } = resolveReference(schemaNode) ?? {};
    if (value === null) return nullable ? [] : [`${path} must not be null`];
    const alternatives = anyOf ?? oneOf ?? allOf;
    if (alternatives && !properties) {
      const results = alternatives.map((alternative) => listErrors(alternative, value, path, checksRequired));
      return results.find(({ length }) => length === 0) ?? results[0];
    }
    const { enum: allowedValues, maxLength, minLength, pattern } = constraints;
    if (!ajv.validate(JSON.parse(JSON.stringify({ type, enum: allowedValues, maxLength, minLength, pattern })), value))
      return [`${path}: ${ajv.errorsText()}`];
    if (Array.isArray(value)) return value.flatMap((item) => listErrors(items, item, `${path}[]`, checksRequired));
    if (typeof value !== 'object') return [];
    return [
      ...(checksRequired ? required.filter((key) => !(key in value)).map((key) => `${path}.${key} is required`) : []),
      ...Object.entries(value).flatMap(([key, field]) =>
        properties?.[key]
          ? listErrors(properties[key], field, `${path}.${key}`, checksRequired)
          : `${path}.${key} is not described`,
      ),
    ];
  }

  /** `response` is a function for a body that is not JSON. */
  return function listViolations({ method, url, body }, response) {
    const label = `${method} ${url.pathname}`;
    const operation = findOperation(description, method.toLowerCase(), url.pathname.slice(prefix.length));
    if (!operation) return [`${label} is not described`];

    const parameters = (operation.parameters ?? [])
      .map(resolveReference)
      .filter((parameter) => parameter.in === 'query');
    const queryErrors = [...url.searchParams].flatMap(([name, text]) => {
      const { schema } = parameters.find((parameter) => parameter.name === name) ?? {};
      const value = schema && ['integer', 'boolean'].includes(schema.type) ? JSON.parse(text) : text;
      return schema ? listErrors(schema, value, `?${name}`, true) : `?${name} is not described`;
    });
    const getJsonSchema = (node) => resolveReference(node)?.content?.['application/json']?.schema;
    const requestErrors = body
      ? listErrors(getJsonSchema(operation.requestBody), JSON.parse(body), 'request', true)
      : [];

    const { status = 200, body: responseBody } = response;
    // The descriptions list few of the error statuses.
    const responseErrors =
      (status >= 400 && []) ||
      (!operation.responses[status] && [`the status ${status} is not described`]) ||
      (responseBody
        ? listErrors(
            getJsonSchema(operation.responses[status]),
            JSON.parse(JSON.stringify(responseBody)),
            'response',
            false,
          )
        : []);
    return [...queryErrors, ...requestErrors, ...responseErrors].map((error) => `${label}: ${error}`);
  };
}
