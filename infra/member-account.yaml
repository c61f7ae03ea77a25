# Made by `npm run generate` from infra/member-account.ts.
Description: Lets eks-autoscaler-sync manage the EKS clusters of this account and region
Parameters:
  HubAccountId:
    Description: The account that runs the service
    Type: String
    AllowedPattern: \d{12}
  HubRegion:
    Description: The region that runs the service
    Type: String
    AllowedPattern: '[a-z]+(-[a-z]+)+-\d+'
  RoleRegion:
    Description: The target region whose stack creates the access role
    Type: String
    AllowedPattern: '[a-z]+(-[a-z]+)+-\d+'
  RoleName:
    Description: The roleName of the service's configuration
    Type: String
    Default: eks-autoscaler-sync
    AllowedPattern: '[\w+=,.@-]{1,64}'
  Operators:
    Description: ARNs of IAM roles or users that may also assume the access role, to run the CLI
    Type: CommaDelimitedList
    Default: ''
    AllowedPattern: (arn:[\w-]+:iam::\d{12}:(role|user)/[\w+=.@/-]+)?
Conditions:
  HoldsRole:
    Fn::And:
      - Fn::Not:
          - Fn::Equals:
              - Ref: AWS::AccountId
              - Ref: HubAccountId
      - Fn::Equals:
          - Ref: AWS::Region
          - Ref: RoleRegion
  Forwards:
    Fn::Not:
      - Fn::And:
          - Fn::Equals:
              - Ref: AWS::AccountId
              - Ref: HubAccountId
          - Fn::Equals:
              - Ref: AWS::Region
              - Ref: HubRegion
  HasOperators:
    Fn::Not:
      - Fn::Equals:
          - Fn::Join:
              - ''
              - Ref: Operators
          - ''
Resources:
  AccessRole:
    Condition: HoldsRole
    Type: AWS::IAM::Role
    Properties:
      RoleName:
        Ref: RoleName
      Description: Lets eks-autoscaler-sync read EKS and ECR, and sign in to the clusters that enrol it
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action:
              - sts:AssumeRole
            Principal:
              AWS:
                Fn::Sub: arn:${AWS::Partition}:iam::${HubAccountId}:root
            Condition:
              ArnEquals:
                aws:PrincipalArn:
                  - Fn::Sub: arn:${AWS::Partition}:iam::${HubAccountId}:role/eks-autoscaler-sync-worker-${HubRegion}
                  - Fn::Sub: arn:${AWS::Partition}:iam::${HubAccountId}:role/eks-autoscaler-sync-backfill-${HubRegion}
          - Fn::If:
              - HasOperators
              - Effect: Allow
                Action:
                  - sts:AssumeRole
                Principal:
                  AWS:
                    Ref: Operators
              - Ref: AWS::NoValue
      Policies:
        - PolicyName: permissions
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Effect: Allow
                Action:
                  - eks:ListClusters
                  - ecr:DescribePullThroughCacheRules
                Resource:
                  - '*'
              - Effect: Allow
                Action:
                  - eks:DescribeCluster
                  - eks:ListUpdates
                  - eks:DescribeUpdate
                Resource:
                  - Fn::Sub: arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*
              - Effect: Allow
                Action:
                  - ecr:ListImages
                  - ecr:DescribeImages
                Resource:
                  - Fn::Sub: arn:${AWS::Partition}:ecr:*:*:repository/*
              - Effect: Allow
                Action:
                  - eks:ListNodegroups
                Resource:
                  - Fn::Sub: arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*
              - Effect: Allow
                Action:
                  - eks:DescribeNodegroup
                Resource:
                  - Fn::Sub: arn:${AWS::Partition}:eks:*:${AWS::AccountId}:nodegroup/*
              - Effect: Allow
                Action:
                  - autoscaling:DescribeAutoScalingGroups
                Resource:
                  - '*'
  SenderRole:
    Condition: Forwards
    Type: AWS::IAM::Role
    Properties:
      Description: Forwards EKS events to eks-autoscaler-sync
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action:
              - sts:AssumeRole
            Principal:
              Service: events.amazonaws.com
            Condition:
              StringEquals:
                aws:SourceAccount:
                  Ref: AWS::AccountId
      Policies:
        - PolicyName: permissions
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Effect: Allow
                Action:
                  - events:PutEvents
                Resource:
                  - Fn::Sub: arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/default
  ForwardApiCalls:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      Name: eks-autoscaler-sync-forward-api-calls
      State: ENABLED
      EventPattern:
        source:
          - aws.eks
        detail-type:
          - AWS API Call via CloudTrail
        detail:
          eventName:
            - UpdateClusterVersion
            - CreateCluster
          errorCode:
            - exists: false
      Targets:
        - Id: hub
          Arn:
            Fn::Sub: arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/default
          RoleArn:
            Fn::GetAtt:
              - SenderRole
              - Arn
  ForwardNativeEvents:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      Name: eks-autoscaler-sync-forward-native-events
      State: ENABLED
      EventPattern:
        source:
          - aws.eks
        detail-type:
          - EKS Cluster Update Succeeded
          - EKS Managed Update Succeeded
          - EKS Cluster Creation Succeeded
      Targets:
        - Id: hub
          Arn:
            Fn::Sub: arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/default
          RoleArn:
            Fn::GetAtt:
              - SenderRole
              - Arn
Outputs:
  AccessRoleArn:
    Condition: HoldsRole
    Description: The role that clusters enrol
    Value:
      Fn::GetAtt:
        - AccessRole
        - Arn
