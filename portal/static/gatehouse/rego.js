// An editor mode for YAML that highlights Rego, from a `package` line in a block of text to the block's end.
window.yamlWithRego = () => {
  const { Mode } = ace.require("ace/mode/yaml");
  const { Tokenizer } = ace.require("ace/tokenizer");
  const PACKAGE = /^( +)package\s+[A-Za-z_][\w.]*\s*(#.*)?$/;
  const rego = new Tokenizer({
    start: [
      { token: "comment", regex: /#.*$/ },
      { token: "string", regex: /"(?:[^"\\]|\\.)*"/ },
      { token: "string", regex: /`/, next: "raw" },
      { token: "keyword", regex: /\b(?:package|import|as|default|else|not|some|every|with|in|if|contains(?!\())\b/ },
      { token: "constant.language", regex: /\b(?:true|false|null)\b/ },
      { token: "variable.language", regex: /\b(?:input|data)\b/ },
      { token: "support.function", regex: /[A-Za-z_][\w.]*(?=\()/ },
      { token: "identifier", regex: /\.?[A-Za-z_]\w*/ },
      { token: "constant.numeric", regex: /\d+(?:\.\d+)?/ },
      { token: "keyword.operator", regex: /[:!<>=]=?|[|&+*/%-]/ },
    ],
    raw: [{ token: "string", regex: /`/, next: "start" }, { defaultToken: "string" }],
  });
  const mode = new Mode();
  const yaml = mode.getTokenizer();

  // In Rego the state is "rego INDENT STATE". YAML's is a list while it is inside a block of text.
  function getLineTokens(line, state) {
    let [name, indent, inner] = typeof state === "string" ? state.split(" ") : [];
    if (name === "rego" && line.trim() && line.search(/\S/) < Number(indent)) return yaml.getLineTokens(line, "start");
    if (name !== "rego") {
      const found = String(state).startsWith("mlString") && PACKAGE.exec(line);
      if (!found) return yaml.getLineTokens(line, state);
      [indent, inner] = [found[1].length, "start"];
    }
    const result = rego.getLineTokens(line, inner);
    return { tokens: result.tokens, state: `rego ${indent} ${result.state}` };
  }

  mode.getTokenizer = () => ({ getLineTokens });
  return mode;
};
