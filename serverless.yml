# One deployment for each account and region: no name depends on the stage.
# `infra:` variables and the region come from infra/plugin.ts, which reads eks-autoscaler-sync.yaml.
service: eks-autoscaler-sync
frameworkVersion: '4'

plugins:
  - ./infra/plugin.ts

provider:
  name: aws
  stackName: ${self:service}
  runtime: nodejs26.x
  architecture: arm64
  memorySize: 256
  timeout: 30
  versionFunctions: false
  logRetentionInDays: ${infra:logRetentionDays}
  environment:
    QUEUE_URL: !Ref UrgentQueue
    SWEEP_QUEUE_URL: !Ref SweepQueue

package:
  # The bundles include their dependencies, so node_modules need not be scanned.
  excludeDevDependencies: false
  patterns: ${infra:packagePatterns}

# Roles use !Sub. With any other form, osls adds a redundant DependsOn, which fails cfn-lint.
functions:
  on-eks-event:
    name: ${self:service}-on-eks-event
    description: Queues the cluster that was upgraded or created
    handler: dist/functions/on-eks-event.handler
    role: !Sub ${OnEksEventRole.Arn}
    events:
      - eventBridge:
          name: ${self:service}-api-calls
          pattern: ${infra:apiCallPattern}
      - eventBridge:
          name: ${self:service}-native-events
          pattern: ${infra:nativeEventPattern}

  drift-check:
    name: ${self:service}-drift-check
    description: Queues a reconciliation of every cluster
    handler: dist/functions/drift-check.handler
    role: !Sub ${DriftCheckRole.Arn}
    events:
      - schedule:
          name: ${self:service}-drift-check
          rate: ${infra:driftCheckRate}

  backfill:
    name: ${self:service}-backfill
    description: Queues named clusters or all, or returns their outcomes in a dry run
    handler: dist/functions/backfill.handler
    role: !Sub ${BackfillRole.Arn}
    memorySize: 512
    timeout: 900
    vpc: ${infra:vpc, null}

  worker:
    name: ${self:service}-worker
    description: Reconciles the autoscaler image of one cluster
    handler: dist/functions/worker.handler
    role: !Sub ${WorkerRole.Arn}
    memorySize: 512
    timeout: ${infra:workerTimeoutSeconds}
    vpc: ${infra:vpc, null}
    # The batch size is 1, so that a slow cluster does not consume another cluster's share of the timeout.
    events:
      - sqs:
          arn: !GetAtt UrgentQueue.Arn
          batchSize: 1
          functionResponseType: ReportBatchItemFailures
          maximumConcurrency: 10
      - sqs:
          arn: !GetAtt SweepQueue.Arn
          batchSize: 1
          functionResponseType: ReportBatchItemFailures
          maximumConcurrency: 5

resources: ${infra:resources}
