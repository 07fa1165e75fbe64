# Points Copilot CLI at the scripted model, with no GitHub account:  . copilot.sh URL
export COPILOT_PROVIDER_BASE_URL="${1:?usage: . copilot.sh URL}/v1"
export COPILOT_PROVIDER_API_KEY=dummy-key COPILOT_MODEL=scripted COPILOT_OFFLINE=true
