import {
  buildSpotScenario,
  defineRuleTests,
  SHORT_STORAGE_KEY,
  STORAGE_KEY,
  TEMPLATE_PREFIX,
} from '../support/audit.ts';

defineRuleTests(
  'a resource tag',
  [
    [
      'the short key',
      buildSpotScenario({ [SHORT_STORAGE_KEY]: '100GB' }),
      'warning unread-tag',
      'group spot',
      `"Key":"${STORAGE_KEY}","Value":"100G"`,
      'delete-tags',
    ],
    [
      'the short key on a managed group',
      buildSpotScenario({}, { tags: { [SHORT_STORAGE_KEY]: '100Gi' } }),
      'warning unread-tag',
      `eks tag-resource`,
      `{"${STORAGE_KEY}":"100Gi"}`,
    ],
    [
      'a managed group that is not autoscaled',
      { groups: [{ name: 'general' }, { name: 'fixed', managed: { tags: { [SHORT_STORAGE_KEY]: '1Gi' } } }] },
      'warning unread-tag',
      'node group fixed',
    ],
    ['100GB', buildSpotScenario({ [STORAGE_KEY]: '100GB' }), 'warning invalid-tag-value', '"100GB"', '"Value":"100G"'],
    [
      '20 GiB on a managed group',
      buildSpotScenario({}, { tags: { [STORAGE_KEY]: '20 GiB' } }),
      'warning invalid-tag-value',
      '"20Gi"',
    ],
    [
      'a release too old for a managed group',
      buildSpotScenario({}, { tags: { [STORAGE_KEY]: '20Gi' } }, { tag: 'v1.27.3' }),
      'warning unread-tag',
      'v1.27.3 is too old',
      'create-or-update-tags',
    ],
    [
      'a group that only the flags name',
      { install: { flags: ['--nodes=0:5:extra'] }, groups: [{ name: 'extra', tags: { [STORAGE_KEY]: 'x' } }] },
      'warning invalid-tag-value',
      'group extra',
    ],
    [
      'a discovered group',
      {
        install: { flags: ['--node-group-auto-discovery=asg:tag=on,team=a'] },
        groups: ['a', 'b'].map((team) => ({ name: team, tags: { on: '', team, [STORAGE_KEY]: 'x' } })),
      },
      'warning invalid-tag-value',
      'group a ',
    ],
  ],
  [
    ...['1.5Ti', '100G', '1e9', '500m', '4'].map((value) => [value, buildSpotScenario({ [STORAGE_KEY]: value })]),
    [
      'the short key together with the valid key',
      buildSpotScenario({ [SHORT_STORAGE_KEY]: '1Gi' }, { tags: { [STORAGE_KEY]: '1Gi' } }),
    ],
    [
      "another cluster's group",
      { groups: [{ name: 'general' }, { name: 'other', tags: { [SHORT_STORAGE_KEY]: 'x' } }] },
    ],
    [
      'the first patch that reads a managed group',
      buildSpotScenario({}, { tags: { [STORAGE_KEY]: '20Gi' } }, { tag: 'v1.27.6' }),
    ],
    [
      'an old release with the tag on both groups',
      buildSpotScenario({ [STORAGE_KEY]: '20Gi' }, { tags: { [STORAGE_KEY]: '20Gi' } }, { tag: 'v1.27.3' }),
    ],
  ],
);

defineRuleTests(
  'a label or taint tag',
  [
    [
      'a taint with no colon',
      buildSpotScenario({ [`${TEMPLATE_PREFIX}/taint/gpu`]: 'NoSchedule' }),
      'warning invalid-tag-value',
      '"Value":":NoSchedule"',
    ],
    [
      "a taint in EKS's spelling",
      buildSpotScenario({ [`${TEMPLATE_PREFIX}/taint/gpu`]: 'true:NO_EXECUTE' }),
      'warning invalid-tag-value',
      '"Value":"true:NoExecute"',
    ],
    [
      'a label on a managed group',
      buildSpotScenario({}, { tags: { [`${TEMPLATE_PREFIX}/label/team`]: 'a' } }),
      'warning unread-tag',
      'only on an Auto Scaling group',
    ],
    [
      'a taint that the group has without a value',
      buildSpotScenario(
        {},
        { tags: { [`${TEMPLATE_PREFIX}/taint/gpu`]: ':NoSchedule' }, taints: [{ key: 'gpu', effect: 'NO_SCHEDULE' }] },
      ),
      'warning unread-tag',
      'create-or-update-tags',
    ],
    [
      'a label that the group overrides',
      buildSpotScenario({ [`${TEMPLATE_PREFIX}/label/team`]: 'a' }, { labels: { team: 'b' } }),
      'warning unread-tag',
      'overrides',
    ],
  ],
  [
    ['an empty taint value', buildSpotScenario({ [`${TEMPLATE_PREFIX}/taint/gpu`]: ':NoSchedule' })],
    [
      "a label that is also the group's own",
      buildSpotScenario(
        { [`${TEMPLATE_PREFIX}/label/team`]: 'a' },
        { tags: { [`${TEMPLATE_PREFIX}/label/zone`]: 'a' }, labels: { team: 'a', zone: 'a' } },
      ),
    ],
    [
      'a tag that is on both groups',
      buildSpotScenario(
        { [`${TEMPLATE_PREFIX}/taint/gpu`]: 'x:NoSchedule' },
        { tags: { [`${TEMPLATE_PREFIX}/taint/gpu`]: 'x:NoSchedule' } },
      ),
    ],
  ],
);
