// Upload a table, cluster it, do the same as a job, and aggregate records.
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import * as spanwise from "./spanwise_client";

const configuration = new spanwise.Configuration({
  basePath: process.env.SPANWISE_URL ?? "http://127.0.0.1:8000",
  accessToken: process.env.SPANWISE_KEY ?? "none",
});
const compute = new spanwise.ComputeApi(configuration);
const datasets = new spanwise.DatasetsApi(configuration);
const jobs = new spanwise.JobsApi(configuration);
const results = new spanwise.ResultsApi(configuration);

async function main([table, ...records]: File[]) {
  const { id: datasetId } = await datasets.uploadDataset({ file: [table], classColumn: "use" });

  const partition = await compute.kmeans({ kMeansRequest: { datasetId, k: 2 } });
  console.log("k-means:", partition.labels.join(" "));
  const assigned = await compute.assign({ assignRequest: { datasetId, model: partition.model! } });
  console.log("assigned:", assigned.labels.join(" "));

  let job = await jobs.submitHierarchical({
    treeRequest: { datasetId, metric: { name: "p_distance", alpha: 0.1 }, k: 4 },
  });
  const jobId = job.id;
  while (job.status === "queued" || job.status === "running") {
    job = await jobs.getJob({ jobId, wait: 30 });
  }

  const tree = await results.getHierarchicalResult({ jobId });
  console.log("tree:", tree.labels?.join(" "));
  console.log("accuracy:", tree.quality?.accuracy?.toFixed(2));
  const csv = await (await results.downloadResult({ jobId })).text();
  console.log("download:", csv.split("\n")[0]);
  const events = await (await jobs.watchJob({ jobId })).text();
  const last = events.split("\n").filter((line) => line.startsWith("data:")).at(-1)!;
  console.log("last event:", spanwise.JobFromJSON(JSON.parse(last.slice(5))).status);

  const stations = await datasets.aggregateDataset({
    file: records,
    groupBy: ["région", "station"],
    lowerColumns: ["temp, min", "rh_low"],
    upperColumns: ["temp, max", "rh_high"],
    where: ["year>=2023", "station!=Pier, old"],
    naValues: ["-99,9", "-999"],
    missing: "keep",
  });
  const data = await datasets.getDatasetData({ datasetId: stations.id });
  console.log("stations:", data.ids?.join("; "));
  console.log("cells:", data.intervals.flat().map((cell) => cell?.join("..") ?? "null").join(" "));
  data.missing = "median";
  const filled = await compute.kmeans({ kMeansRequest: { data, k: 2 } });
  console.log("filled:", filled.labels.join(" "));
}

main(process.argv.slice(2).map((path) => new File([readFileSync(path)], basename(path))));
