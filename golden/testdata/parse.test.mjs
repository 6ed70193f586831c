// Has AsyncAPI's own parser read each file that is named, and prints the number of its channels.
import { readFileSync } from "node:fs";
import { Parser } from "@asyncapi/parser";

for (const file of process.argv.slice(2)) {
  const { document, diagnostics } = await new Parser().parse(readFileSync(file, "utf8"));
  const errors = diagnostics.filter((d) => d.severity === 0);
  if (!document || errors.length > 0) throw new Error(`${file}: ${JSON.stringify(errors, null, 2)}`);
  console.log(document.channels().length);
}
