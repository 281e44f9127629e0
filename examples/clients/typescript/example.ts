// Upload a table, cluster it, do the same as a job, and aggregate records.
import { readFile } from "node:fs/promises";
import createClient from "openapi-fetch";
import type { components, paths } from "./spanwise.js";

function ok<T>(reply: { data?: T; error?: components["schemas"]["Problem"] }): T {
  if (reply.data === undefined) throw new Error(reply.error?.detail);
  return reply.data;
}

function asForm({ file, ...options }: { file: string[] }): FormData {
  const form = new FormData();
  file.forEach((text, place) => form.append("file", new Blob([text]), `${place}.csv`));
  for (const [name, value] of Object.entries(options)) form.append(name, String(value));
  return form;
}

const client = createClient<paths>({
  baseUrl: process.env.SPANWISE_URL ?? "http://127.0.0.1:8000",
  headers: { Authorization: `Bearer ${process.env.SPANWISE_KEY ?? "none"}` },
});

const { id: dataset_id } = ok(
  await client.POST("/datasets", {
    body: { file: [await readFile(process.argv[2], "utf8")], class_column: "use" },
    bodySerializer: asForm,
  }),
);

const partition = ok(await client.POST("/cluster/kmeans", { body: { dataset_id, k: 2 } }));
console.log("k-means:", partition.labels.join(" "));
const again = { dataset_id, model: partition.model! };
console.log("assigned:", ok(await client.POST("/cluster/assign", { body: again })).labels.join(" "));

let job = ok(
  await client.POST("/jobs/cluster/hierarchical", {
    body: { dataset_id, metric: { name: "p_distance", alpha: 0.1 }, k: 4 },
  }),
);
const path = { job_id: job.id };
while (job.status === "queued" || job.status === "running") {
  job = ok(await client.GET("/jobs/{job_id}", { params: { path, query: { wait: 30 } } }));
}

const tree = ok(await client.GET("/jobs/{job_id}/result/hierarchical", { params: { path } }));
console.log("tree:", tree.labels?.join(" "));
console.log("accuracy:", tree.quality?.accuracy?.toFixed(2));
const csv = ok(await client.GET("/jobs/{job_id}/download", { params: { path }, parseAs: "text" }));
console.log("download:", csv.split("\n")[0]);
const events = ok(await client.GET("/jobs/{job_id}/events", { params: { path }, parseAs: "text" }));
const last = events.split("\n").filter((line) => line.startsWith("data:")).at(-1)!;
console.log("last event:", (JSON.parse(last.slice(5)) as components["schemas"]["Job"]).status);

const stations = ok(
  await client.POST("/datasets/aggregate", {
    body: {
      file: await Promise.all(process.argv.slice(3).map((name) => readFile(name, "utf8"))),
      missing: "keep",
    },
    params: {
      query: {
        group_by: ["région", "station"],
        lower_columns: ["temp, min", "rh_low"],
        upper_columns: ["temp, max", "rh_high"],
        where: ["year>=2023", "station!=Pier, old"],
        na_values: ["-99,9", "-999"],
      },
    },
    bodySerializer: asForm,
  }),
);
const params = { path: { dataset_id: stations.id } };
const data = ok(await client.GET("/datasets/{dataset_id}/data", { params }));
console.log("stations:", data.ids?.join("; "));
console.log("cells:", data.intervals.flat().map((cell) => cell?.join("..") ?? "null").join(" "));
const filled = ok(
  await client.POST("/cluster/kmeans", { body: { data: { ...data, missing: "median" }, k: 2 } }),
);
console.log("filled:", filled.labels.join(" "));
