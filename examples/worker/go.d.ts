// The types of what the Go toolchain puts in build/.
declare class Go {
  importObject: WebAssembly.Imports;
  exit(code: number): void;
  run(instance: WebAssembly.Instance): Promise<void>;
}
declare module "*/wasm_exec.js";
declare module "*.wasm" {
  const program: WebAssembly.Module;
  export default program;
}
