# Points Kilo at the scripted model:  . kilo.sh URL
# Overwrites $HOME/.config/kilo/kilo.json, so HOME must be a scratch folder.
export SCRIPTED_API_KEY=dummy KILO_DISABLE_AUTOUPDATE=1 KILO_DISABLE_MODELS_FETCH=1
export KILO_DISABLE_DEFAULT_PLUGINS=1 KILO_DISABLE_LSP_DOWNLOAD=1
export KILO_TELEMETRY_LEVEL=off KILO_DISABLE_PRESENCE=1 KILO_DISABLE_SESSION_INGEST=1
mkdir -p "$HOME/.config/kilo"
cat > "$HOME/.config/kilo/kilo.json" <<JSON
{
  "model": "scripted/scripted",
  "enabled_providers": ["scripted"],
  "share": "disabled",
  "provider": {
    "scripted": {
      "npm": "@ai-sdk/openai-compatible",
      "options": {"baseURL": "${1:?usage: . kilo.sh URL}/v1", "apiKey": "{env:SCRIPTED_API_KEY}"},
      "models": {"scripted": {"cost": {"input": 1, "output": 5}}}
    }
  }
}
JSON
# Kilo runs `npm install @kilocode/plugin` in every config folder. This makes it look
# done in the global one, and makes it fail at once, without the network, in a project's.
mkdir -p "$HOME/.config/kilo/node_modules"
echo '{"packages":{"":{"dependencies":{"@kilocode/plugin":"*"}}}}' > "$HOME/.config/kilo/package-lock.json"
export npm_config_offline=true
