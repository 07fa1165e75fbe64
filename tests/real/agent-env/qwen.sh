# Points Qwen Code at the scripted model:  . qwen.sh URL
# Overwrites $HOME/.qwen/settings.json, so HOME must be a scratch folder.
export OPENAI_BASE_URL="${1:?usage: . qwen.sh URL}/v1"
export OPENAI_API_KEY=dummy-key OPENAI_MODEL=scripted
mkdir -p "$HOME/.qwen"
cat > "$HOME/.qwen/settings.json" <<'JSON'
{
  "security": {"auth": {"selectedType": "openai"}},
  "general": {"enableAutoUpdate": false},
  "privacy": {"usageStatisticsEnabled": false},
  "tools": {"approvalMode": "default"},
  "memory": {"enableManagedAutoMemory": false, "enableManagedAutoDream": false}
}
JSON
