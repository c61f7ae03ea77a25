#!/usr/bin/env bash
# The baseline for `plan`: a shell script that prints one cluster's current and desired autoscaler version.
# Usage: recipe.sh REPOSITORY ACCOUNT REGION CLUSTER
set -euo pipefail
repository=$1 account=$2 cluster=$4
export AWS_REGION=$3 AWS_DEFAULT_REGION=$3

read -r AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN < <(
  aws sts assume-role --role-arn "arn:aws:iam::$account:role/eks-autoscaler-sync" --role-session-name recipe \
    --query 'Credentials.[AccessKeyId,SecretAccessKey,SessionToken]' --output text
)
read -r version endpoint authority < <(
  aws eks describe-cluster --name "$cluster" --query 'cluster.[version,endpoint,certificateAuthority.data]' --output text
)
token=$(aws eks get-token --cluster-name "$cluster" --query status.token --output text)
desired=$(crane ls "$repository" | grep -E "^v$version\.[0-9]+$" | sort -V | tail -n 1)

base64 -d <<<"$authority" >"$HOME/$$.pem"
running=$(kubectl --server "$endpoint" --certificate-authority "$HOME/$$.pem" --token "$token" --namespace kube-system \
  get deployment cluster-autoscaler --output 'jsonpath={.spec.template.spec.containers[0].image}')
echo "$cluster runs $running and should run $desired"
