// The GitLab calls that the product makes, in OpenAPI 3.0 format, written from GitLab's REST API reference.
// It lists only the parameters and fields in use, so the validator rejects a new one until it is added here.
const STRING = { type: 'string' };
const INTEGER = { type: 'integer' };
const BOOLEAN = { type: 'boolean' };
const FULL_SHA = { type: 'string', pattern: '^[0-9a-f]{40}$' };
const TIMESTAMP = { type: 'string', pattern: String.raw`^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$` };
const TITLE = { type: 'string', minLength: 1, maxLength: 255 };
const DESCRIPTION = { type: 'string', maxLength: 1_048_576 };
const STATES = ['opened', 'closed', 'locked', 'merged'];

const buildEnum = (...values) => ({ type: 'string', enum: values });
const buildArray = (items) => ({ type: 'array', items });
const buildObject = (requiredProperties, optionalProperties = {}) => ({
  type: 'object',
  properties: { ...requiredProperties, ...optionalProperties },
  required: Object.keys(requiredProperties),
});
const buildJsonContent = (schema) => ({ content: { 'application/json': { schema } } });

const buildOperation = ({ query = {}, request, status = 200, response }) => ({
  parameters: Object.entries(query).map(([name, schema]) => ({ name, in: 'query', schema })),
  requestBody: buildJsonContent(request),
  responses: { [status]: buildJsonContent(response) },
});

const COMMIT = buildObject({ id: FULL_SHA, message: STRING, authored_date: TIMESTAMP, committed_date: TIMESTAMP });
const COMMIT_ACTION = buildObject(
  { action: buildEnum('create', 'delete', 'move', 'update', 'chmod'), file_path: STRING },
  { content: STRING, encoding: buildEnum('text', 'base64') },
);
const MERGE_REQUEST = buildObject({
  iid: INTEGER,
  web_url: STRING,
  state: buildEnum(...STATES),
  title: TITLE,
  description: { ...DESCRIPTION, nullable: true },
  sha: { ...FULL_SHA, nullable: true },
  source_project_id: { ...INTEGER, nullable: true },
  target_project_id: INTEGER,
});

/** The paths are relative to `/api/v4`. GitLab requires `%2F` for a slash in any path parameter. */
export const GITLAB_DESCRIPTION = {
  paths: {
    '/projects/{id}': { get: buildOperation({ response: buildObject({ default_branch: STRING }) }) },
    '/projects/{id}/repository/branches/{name}': { get: buildOperation({ response: buildObject({ commit: COMMIT }) }) },
    '/projects/{id}/repository/archive': {
      get: buildOperation({ query: { sha: STRING, include_lfs_blobs: BOOLEAN } }),
    },
    '/projects/{id}/repository/files/{file_path}/raw': { get: buildOperation({ query: { ref: STRING } }) },
    '/projects/{id}/repository/commits': {
      post: buildOperation({
        request: buildObject(
          { branch: STRING, commit_message: STRING },
          { actions: buildArray(COMMIT_ACTION), start_sha: FULL_SHA, force: BOOLEAN },
        ),
        status: 201,
        response: COMMIT,
      }),
    },
    '/projects/{id}/merge_requests': {
      get: buildOperation({
        query: { source_branch: STRING, state: buildEnum(...STATES, 'all'), per_page: INTEGER },
        response: buildArray(MERGE_REQUEST),
      }),
      post: buildOperation({
        request: buildObject(
          { source_branch: STRING, target_branch: STRING, title: TITLE },
          { description: DESCRIPTION, remove_source_branch: BOOLEAN },
        ),
        status: 201,
        response: MERGE_REQUEST,
      }),
    },
    '/projects/{id}/merge_requests/{iid}': {
      put: buildOperation({
        request: buildObject({}, { title: TITLE, description: DESCRIPTION, state_event: buildEnum('close', 'reopen') }),
        response: MERGE_REQUEST,
      }),
    },
  },
};
